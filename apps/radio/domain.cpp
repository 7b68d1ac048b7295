#include <startile/apps/radio/domain.hpp>
#include <startile/codelets/radio/list.hpp>

namespace startile::cli {

Domain radio_domain() {
  return {.commands = {image_command(), predict_command(), wsclean_command()},
          .workloads = bench::radio_workloads,
          .in_mixed = {"spiral-4k", 5},
          .calibration_name = "image",
          .exercises = calibration::radio_exercises,
          .file_jobs = calibration::radio_file_jobs,
          .codelet_loads = radio::detail::listed_loads,
          .fpga_programs = radio::detail::listed_fpga_programs};
}

}  // namespace startile::cli
