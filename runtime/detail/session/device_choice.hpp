// Turns `--devices` into the accelerators that this rank uses. Only those accelerators are ever started.
#pragma once

#include <optional>
#include <startile/runtime/detail/session/device.hpp>
#include <startile/runtime/session.hpp>

namespace startile::detail {

/// A parsed `--devices`.
struct DeviceRequest {
  bool automatic = false;
  bool cpu = false;
  std::optional<Kind> accelerator;
  bool every_device = false;
  std::vector<int> indices;
};

DeviceRequest parse_devices(const std::string& list);
/// Returns the accelerators of a request that names a back end, and refuses those that are not here.
std::vector<Device> named_devices(const DeviceRequest& request);

/// Returns the variable that tells StarPU how many MiB of each device to use. Plans keep to that limit too.
const char* memory_variable(Kind kind);

struct DeviceChoice {
  std::vector<WorkerGroup> accelerators;
  std::string left_out;  ///< Names the devices that were wanted and cannot be used, with the reasons.
  double seconds = 0;    ///< Spent on loading drivers and starting devices.
};

/// Chooses this rank's accelerators, and refuses a device that was named and cannot be used. Collective.
/// `cpus` are the rank's cores, `local` the ranks of its host, and `models` supplies the performance models. Without
/// `will_start` no device is started, and so a busy device is not found out.
DeviceChoice choose_devices(const SessionOptions& options, const DeviceRequest& request, const WorkerGroup& cpus,
                            const Ranks& ranks, const Ranks& local, const Machine& models, bool will_start);

/// Set by `claim_process`: drivers that are not wanted may be hidden through the environment.
inline bool owns_process = false;

}  // namespace startile::detail
