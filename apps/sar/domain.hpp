// InSAR in the program: its commands, workloads and calibration.
#pragma once

#include <startile/apps/cli/domain.hpp>

namespace startile::cli {
Domain sar_domain();
Command coregister_command();
Command resample_command();
Command interferogram_command();
}  // namespace startile::cli

namespace startile::bench {
std::vector<Workload> sar_workloads();
Workload stack_workload();
}  // namespace startile::bench

namespace startile::calibration {
std::vector<Exercise> sar_exercises(const NoiseArrays& noise);
std::vector<FileJob> sar_file_jobs(const NoiseArrays& noise, const std::filesystem::path& folder);
}  // namespace startile::calibration
