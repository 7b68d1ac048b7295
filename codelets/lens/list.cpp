#include <startile/codelets/lens/list.hpp>
#include <startile/runtime/codelet.hpp>

namespace startile::lens::detail {

std::vector<Load> listed_loads() { return loads_in_list(Codelets{}); }

std::vector<FpgaProgram> listed_fpga_programs() {
  std::vector<FpgaProgram> programs = fpga_programs();
  programs.push_back(fpga_tracing_program());
  return programs;
}

}  // namespace startile::lens::detail
