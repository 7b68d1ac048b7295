// Building, saving and starting OpenCL programs, for the `opencl` and `fpga` workers alike.
#pragma once

#include <starpu.h>

#include <memory>
#include <startile/runtime/worker.hpp>

namespace startile::detail::opencl {

using Program = std::remove_pointer_t<cl_program>;
using Kernel = std::remove_pointer_t<cl_kernel>;

/// Returns the devices in the order of `list`. The first call loads the drivers.
const std::vector<cl_device_id>& device_ids();
/// Returns the devices that StarPU knows, in the order of its own numbers. Call it only while StarPU is not running.
std::vector<cl_device_id> starpu_device_ids();

template <class T>
T device_value(cl_device_id device, cl_device_info key) {
  T value{};
  clGetDeviceInfo(device, key, sizeof(T), &value, nullptr);
  return value;
}

std::string device_text(cl_device_id device, cl_device_info key);

/// Throws unless it is a success.
void check(cl_int status, std::string_view what);

struct Target {
  cl_context context = nullptr;
  cl_device_id device = nullptr;
  /// Takes StarPU's number for the device.
  static Target of_worker(int device);
};

std::shared_ptr<Program> compile(const ClProgram& text, const Target& target);
/// Empty if the driver gives none.
std::string binary_of(Program& program);
/// Null if the driver refuses it. It must have been checked, since drivers do not all survive a damaged one.
std::shared_ptr<Program> load_binary(const std::string& binary, const Target& target, const std::string& options);
/// Compiles it unless the user's cache has its binary.
std::shared_ptr<Program> build(const ClProgram& text, const Target& target);

std::shared_ptr<Kernel> kernel_of(Program& program, const std::string& name);
/// On the queue of the worker with this device.
void start(Kernel& kernel, int device, const ClRange& range, const std::vector<ClArgument>& arguments);

}  // namespace startile::detail::opencl
