// Writes the files in which StarPU keeps the speed of each link between two memories.
//
// When those files are missing, or describe another number of cores or devices, StarPU measures the links itself. It
// then starts every visible GPU, chosen or not, and resets each, which destroys the arrays that the caller holds there.
// Measuring the links also writes to an FPGA before its bitstream is loaded. So StarPU must always find bus files.
#pragma once

#include <filesystem>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/system/host.hpp>

namespace startile::detail {

/// The value of STARPU_HOSTNAME, after which the files are named.
inline constexpr auto bus_host_name = "startile";

/// Writes the files from the models of the links, and returns the folder to give as STARPU_PERF_MODEL_DIR.
/// `starpu_numbers` has StarPU's number for each accelerator of `rank`, and `opencl_count` is the length of StarPU's
/// list of OpenCL devices.
std::filesystem::path write_bus_files(const Host& host, const Rank& rank, const std::vector<unsigned>& starpu_numbers,
                                      int opencl_count, const Models& models);

}  // namespace startile::detail
