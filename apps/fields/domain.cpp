#include <startile/apps/fields/domain.hpp>
#include <startile/codelets/fields/list.hpp>

namespace startile::cli {

Domain fields_domain() {
  return {.commands = {reduce_command()},
          .workloads = bench::fields_workloads,
          .in_mixed = {"box512-host", 1},
          .calibration_name = "reduce",
          .exercises = calibration::fields_exercises,
          .file_jobs = calibration::fields_file_jobs,
          .codelet_loads = fields::detail::listed_loads,
          .fpga_programs = fields::detail::listed_fpga_programs};
}

}  // namespace startile::cli
