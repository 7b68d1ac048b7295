#pragma once

#include <memory>
#include <startile/runtime/detail/session/device.hpp>

namespace startile::detail::opencl {

/// Lists the devices of every type on every platform. This loads the drivers.
std::vector<Device> list();

/// Opens a context on the device with this index in `list`. Returns why the device cannot be used now, or nothing.
std::string try_device(int index);

/// Page-locked host memory from a worker's driver, or null. `device` is StarPU's number for it.
std::shared_ptr<void> pinned_memory(int device, Index bytes);

/// A kernel that has been started. A driver may tell of its end only when a copy that runs beside it has ended too.
struct Launch {
  std::shared_ptr<void> event;
  double queued_at = 0;

  /// By the host's clock; infinite if the device does not say.
  [[nodiscard]] double end() const;
};

/// Of this thread.
Launch take_last_launch();

}  // namespace startile::detail::opencl
