#include <startile/codelets/sar/list.hpp>
#include <startile/runtime/codelet.hpp>

namespace startile::sar::detail {

std::vector<Load> listed_loads() { return loads_in_list(Codelets{}); }

std::vector<FpgaProgram> listed_fpga_programs() { return {fpga_program()}; }

}  // namespace startile::sar::detail
