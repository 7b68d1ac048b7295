#include <startile/codelets/lens/list.hpp>
#include <startile/codelets/lens/trace.hpp>

namespace startile::lens::detail {

std::vector<Load> listed_loads() { return {}; }  // TO PORT

std::vector<FpgaProgram> listed_fpga_programs() {
  std::vector<FpgaProgram> programs = fpga_programs();
  programs.push_back(fpga_tracing_program());
  return programs;
}

}  // namespace startile::lens::detail
