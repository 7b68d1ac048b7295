// InSAR in the program: its commands, workloads and calibration.
#pragma once

#include <startile/apps/cli/domain.hpp>

namespace startile::cli {
Domain sar_domain();
Command resample_command();
Command interferogram_command();
}  // namespace startile::cli

namespace startile::bench {
std::vector<Workload> sar_workloads();
}

namespace startile::calibration {
std::vector<Exercise> sar_exercises(const NoiseArrays& noise);
std::vector<FileJob> sar_file_jobs(const NoiseArrays& noise, const std::filesystem::path& folder);
}  // namespace startile::calibration
