#include <startile/codelets/radio/gridding.hpp>
#include <startile/codelets/radio/list.hpp>

namespace startile::radio::detail {

std::vector<Load> listed_loads() { return {}; }  // TO PORT

std::vector<FpgaProgram> listed_fpga_programs() { return fpga_programs(); }

}  // namespace startile::radio::detail
