// Cluster lensing in the program: its commands, workloads and calibration.
#pragma once

#include <startile/apps/cli/domain.hpp>

namespace startile::cli {
Domain lens_domain();
Command lens_maps_command();
Command lens_points_command();
Command lens_images_command();
Command lens_curves_command();
Command lens_check_command();
Command lens_mass_command();
Command lens_fit_command();
}  // namespace startile::cli

namespace startile::bench {
std::vector<Workload> lens_workloads();
/// Returns those of `lens_workloads` that evaluate or fit a likelihood.
std::vector<Workload> lens_fit_workloads();
}  // namespace startile::bench

namespace startile::calibration {
std::vector<Exercise> lens_exercises(const NoiseArrays& noise);
std::vector<FileJob> lens_file_jobs(const NoiseArrays& noise, const std::filesystem::path& folder);
}  // namespace startile::calibration
