// The few calls that the runtime makes to CUDA or HIP. In the cpu flavour there is no device.
#pragma once

#include <optional>
#include <startile/runtime/machine.hpp>
#include <string>
#include <vector>

namespace startile::detail {

struct Device {
  WorkerGroup group;
  std::string identity;   ///< The same in every process of a host, whatever its index there.
  bool is_board = false;  ///< An OpenCL device that is neither a CPU nor a GPU.
  bool has_compiler = true;
};

namespace gpu {

std::optional<Kind> kind();
/// The variable that hides these devices from the process.
const char* visibility_variable();
/// Loads the driver.
std::vector<Device> list();

/// The stream of the worker that calls.
void* own_stream();
/// Throws if this thread's last launch failed.
void check_launch();
/// Empty while all is well.
std::string fault(void* stream);

bool pin(int device, void* data, Index bytes);
void unpin(void* data);

}  // namespace gpu
}  // namespace startile::detail
