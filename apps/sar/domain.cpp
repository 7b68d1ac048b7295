#include <startile/apps/sar/domain.hpp>
#include <startile/codelets/sar/list.hpp>

namespace startile::cli {

Domain sar_domain() {
  return {.commands = {coregister_command(), resample_command(), interferogram_command()},
          .workloads = bench::sar_workloads,
          .in_mixed = {"stripmap", 1},
          .calibration_name = "resample",
          .exercises = calibration::sar_exercises,
          .file_jobs = calibration::sar_file_jobs,
          .codelet_loads = sar::detail::listed_loads,
          .fpga_programs = sar::detail::listed_fpga_programs};
}

}  // namespace startile::cli
