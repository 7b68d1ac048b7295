#include <startile/codelets/lens/fit/codelets.hpp>
#include <startile/codelets/lens/list.hpp>
#include <startile/runtime/codelet.hpp>

namespace startile::lens::detail {

std::vector<Load> listed_loads() {
  std::vector<Load> loads = loads_in_list(Codelets{});
  std::ranges::move(loads_in_list(FitCodelets{}), std::back_inserter(loads));
  return loads;
}

std::vector<FpgaProgram> listed_fpga_programs() {
  std::vector<FpgaProgram> programs = fpga_programs();
  programs.push_back(fpga_tracing_program());
  return programs;
}

}  // namespace startile::lens::detail
