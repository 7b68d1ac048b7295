#include <startile/apps/lens/domain.hpp>
#include <startile/codelets/lens/list.hpp>

namespace startile::cli {

Domain lens_domain() {
  return {.commands = {{{"lens"}, "Strong lensing by galaxy clusters, from Lenstool models", {}},
                       lens_maps_command(),
                       lens_points_command(),
                       lens_images_command(),
                       lens_curves_command(),
                       lens_check_command(),
                       lens_mass_command()},
          .workloads = bench::lens_workloads,
          .in_mixed = {"cluster-2000", 1},
          .calibration_name = "lens",
          .exercises = calibration::lens_exercises,
          .file_jobs = calibration::lens_file_jobs,
          .codelet_loads = lens::detail::listed_loads,
          .fpga_programs = lens::detail::listed_fpga_programs};
}

}  // namespace startile::cli
