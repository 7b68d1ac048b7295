#pragma once

#include <memory>
#include <startile/runtime/detail/gpu.hpp>

namespace startile::detail::opencl {

/// Devices of every type on every platform, in StarPU's order. Loads the drivers.
std::vector<Device> list();

/// Page-locked host memory from a worker's driver, or null. `device` is StarPU's number for it.
std::shared_ptr<void> pinned_memory(int device, Index bytes);

}  // namespace startile::detail::opencl
