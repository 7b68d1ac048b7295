#include <startile/apps/fields/domain.hpp>
#include <startile/codelets/fields/list.hpp>
#include <startile/tasks/fields/detail/feeding.hpp>

namespace startile::cli {

namespace {

std::vector<Load> codelet_loads() {
  std::vector<Load> all = fields::detail::listed_loads();
  std::ranges::move(fields::detail::stream_loads(), std::back_inserter(all));
  return all;
}

}  // namespace

Domain fields_domain() {
  return {.commands = {reduce_command()},
          .workloads = bench::fields_workloads,
          .in_mixed = {"box512-host", 1},
          .calibration_name = "reduce",
          .exercises = calibration::fields_exercises,
          .file_jobs = calibration::fields_file_jobs,
          .codelet_loads = codelet_loads,
          .fpga_programs = fields::detail::listed_fpga_programs};
}

}  // namespace startile::cli
