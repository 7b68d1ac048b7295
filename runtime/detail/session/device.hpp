// The accelerators that this process can see, as their drivers describe them.
#pragma once

#include <startile/runtime/machine.hpp>
#include <string>
#include <vector>

namespace startile::detail {

struct Device {
  WorkerGroup group;
  std::string identity;   ///< The same in every process of a host, whatever the device's index there.
  bool is_board = false;  ///< An OpenCL device that is neither a CPU nor a GPU.
  bool has_compiler = true;
  /// Why the GPU kernels cannot run on the device, as a clause such as "it has no 64-bit atomics". Empty if they can.
  std::string obstacle = {};
};

namespace gpu {

/// Lists the CUDA or HIP devices. This loads the driver, and makes no context on any device.
std::vector<Device> list();

/// Returns why the installed driver cannot serve this build. Empty if it can, or if no driver is installed.
std::string driver_obstacle();

/// Makes the device current in this thread, which gives it a context, and starts an empty kernel there. Returns why
/// the device cannot be used now, or nothing.
std::string try_device(int index);

/// Returns whether code built for `targets`, such as "sm_80 sm_90 compute_75" or "gfx908 gfx90a", may run on a card of
/// this architecture, such as "sm_86" or "gfx90a:xnack-".
bool has_code_for(const std::string& targets, const std::string& architecture);

}  // namespace gpu
}  // namespace startile::detail
