// 3-D fields in the program: its commands, workloads and calibration.
#pragma once

#include <startile/apps/cli/domain.hpp>

namespace startile::cli {
Domain fields_domain();
Command reduce_command();
}  // namespace startile::cli

namespace startile::bench {
std::vector<Workload> fields_workloads();
}

namespace startile::calibration {
std::vector<Exercise> fields_exercises(const NoiseArrays& noise);
std::vector<FileJob> fields_file_jobs(const NoiseArrays& noise, const std::filesystem::path& folder);
}  // namespace startile::calibration
