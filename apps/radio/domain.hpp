// Radio imaging in the program: its commands, workloads and calibration.
#pragma once

#include <startile/apps/cli/domain.hpp>

namespace startile::cli {
Domain radio_domain();
Command image_command();
Command predict_command();
Command wsclean_command();
}  // namespace startile::cli

namespace startile::bench {
std::vector<Workload> radio_workloads();
Workload wideband_workload();
}  // namespace startile::bench

namespace startile::calibration {
std::vector<Exercise> radio_exercises(const NoiseArrays& noise);
std::vector<FileJob> radio_file_jobs(const NoiseArrays& noise, const std::filesystem::path& folder);
}  // namespace startile::calibration
