#include <startile/codelets/radio/list.hpp>
#include <startile/runtime/codelet.hpp>

namespace startile::radio::detail {

std::vector<Load> listed_loads() { return loads_in_list(Codelets{}); }

std::vector<FpgaProgram> listed_fpga_programs() { return fpga_programs(); }

}  // namespace startile::radio::detail
