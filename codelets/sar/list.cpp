#include <startile/codelets/sar/list.hpp>
#include <startile/codelets/sar/resample.hpp>

namespace startile::sar::detail {

std::vector<Load> listed_loads() { return {}; }  // TO PORT

std::vector<FpgaProgram> listed_fpga_programs() { return {fpga_program()}; }

}  // namespace startile::sar::detail
