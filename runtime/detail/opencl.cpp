#include <fmt/core.h>
#include <starpu.h>

#include <algorithm>
#include <startile/runtime/detail/environment.hpp>
#include <startile/runtime/detail/opencl.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/worker.hpp>

namespace startile {

namespace {

using Program = std::remove_pointer_t<cl_program>;
using Kernel = std::remove_pointer_t<cl_kernel>;

void check(cl_int status, std::string_view what) {
  if (status != CL_SUCCESS) {
    throw MachineError(fmt::format("OpenCL failed to {}: {}", what, starpu_opencl_error_string(status)));
  }
}

template <class T>
T device_value(cl_device_id device, cl_device_info key) {
  T value{};
  clGetDeviceInfo(device, key, sizeof(T), &value, nullptr);
  return value;
}

std::string device_text(cl_device_id device, cl_device_info key) {
  return device_value<std::array<char, 1024>>(device, key).data();
}

/// The first line of the compiler's log that names an error.
std::string build_error(cl_program program, cl_device_id device) {
  std::size_t size = 0;
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, 0, nullptr, &size);
  std::string log(size, '\0');
  clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, size, log.data(), nullptr);
  const std::size_t at = log.find("error");
  const std::size_t begin = at == std::string::npos ? 0 : log.rfind('\n', at) + 1;
  return log.substr(begin, log.find_first_of(std::string_view("\n\0", 2), begin) - begin);
}

/// The binary must come through a Memo, which checks it: drivers do not all survive a damaged one.
std::shared_ptr<Program> load_binary(const std::string& binary, cl_context context, cl_device_id device,
                                     const std::string& options) {
  if (binary.empty()) return nullptr;
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  cl_program handle = clCreateProgramWithBinary(context, 1, &device, &size, &bytes, nullptr, nullptr);
  if (handle == nullptr) return nullptr;
  std::shared_ptr<Program> program(handle, clReleaseProgram);
  return clBuildProgram(handle, 1, &device, options.c_str(), nullptr, nullptr) == CL_SUCCESS ? program : nullptr;
}

void save_binary(const detail::Memo& memo, cl_program program) {
  std::size_t size = 0;
  if (clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) return;
  std::string binary(size, '\0');
  char* data = binary.data();
  if (clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr) != CL_SUCCESS) return;
  memo.write(binary);
}

std::shared_ptr<Program> build(const ClProgram& text, int worker_device) {
  cl_context context = nullptr;
  cl_device_id device = nullptr;
  starpu_opencl_get_context(worker_device, &context);
  starpu_opencl_get_device(worker_device, &device);
  const std::string options = "-w " + text.options;
  const detail::Memo memo(
      "opencl/" + detail::fingerprint(fmt::format("{}\n{}\n{}\n{}\n{}", device_text(device, CL_DEVICE_NAME),
                                                  device_text(device, CL_DEVICE_VERSION),
                                                  device_text(device, CL_DRIVER_VERSION), options, text.source)));
  if (auto program = load_binary(memo.read(), context, device, options)) return program;
  const char* source = text.source.data();
  const std::size_t size = text.source.size();
  cl_int status = CL_SUCCESS;
  cl_program handle = clCreateProgramWithSource(context, 1, &source, &size, &status);
  check(status, "load a program");
  std::shared_ptr<Program> program(handle, clReleaseProgram);
  if (clBuildProgram(handle, 1, &device, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    throw MachineError(fmt::format("the OpenCL program {} does not build for {}: {}", text.name,
                                   device_text(device, CL_DEVICE_NAME), build_error(handle, device)));
  }
  save_binary(memo, handle);
  return program;
}

}  // namespace

void* OpenCl::queue() const {
  cl_command_queue own = nullptr;
  starpu_opencl_get_queue(device_, &own);
  return own;
}

void OpenCl::enqueue(const ClProgram& program, const char* kernel, const ClRange& range,
                     const std::vector<detail::ClArgument>& arguments) const {
  if (range.items[0] == 0 || range.items[1] == 0) return;
  const std::string key = fmt::format("{} {}", program.name, program.options);
  cl_kernel handle = &cached<Kernel>(key + ' ' + kernel, [&] {
    cl_int status = CL_SUCCESS;
    cl_kernel made = clCreateKernel(&cached<Program>(key, [&] { return build(program, device_); }), kernel, &status);
    check(status, fmt::format("find the kernel {}", kernel));
    return std::shared_ptr<Kernel>(made, clReleaseKernel);
  });
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    check(clSetKernelArg(handle, i, arguments[i].bytes, arguments[i].value), "set a kernel's argument");
  }
  std::array<std::size_t, 2> global{};
  std::array<std::size_t, 2> local{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    local[axis] = range.group[axis];
    global[axis] = ceil_div(range.items[axis], range.group[axis]) * range.group[axis];
  }
  auto* own_queue = static_cast<cl_command_queue>(queue());
  check(clEnqueueNDRangeKernel(own_queue, handle, 2, nullptr, global.data(), local.data(), 0, nullptr, nullptr),
        "start a kernel");
  check(clFlush(own_queue), "start a kernel");
}

std::vector<detail::Device> detail::opencl::list() {
  std::array<cl_platform_id, 16> platforms{};
  cl_uint platform_count = 0;
  if (clGetPlatformIDs(platforms.size(), platforms.data(), &platform_count) != CL_SUCCESS) return {};
  std::vector<Device> devices;
  for (std::size_t p = 0; p < std::min<std::size_t>(platform_count, platforms.size()); ++p) {
    std::array<cl_device_id, STARPU_MAXOPENCLDEVS> found{};
    cl_uint count = 0;
    constexpr cl_device_type types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
    if (clGetDeviceIDs(platforms[p], types, found.size(), found.data(), &count) != CL_SUCCESS) continue;
    for (std::size_t d = 0; d < count && devices.size() < found.size(); ++d) {
      cl_device_id id = found[d];
      const int index = static_cast<int>(devices.size());
      const bool is_cpu = (device_value<cl_device_type>(id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
      devices.push_back({{.kind = Kind::opencl,
                          .name = device_text(id, CL_DEVICE_NAME),
                          .index = index,
                          .has_double = device_value<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
                          .on_host = is_cpu,
                          .memory_bytes = static_cast<Index>(device_value<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE))},
                         // A launcher that gives each rank its own GPU does so through these variables.
                         fmt::format("opencl {} {} {}", index, environment("CUDA_VISIBLE_DEVICES"),
                                     environment("ROCR_VISIBLE_DEVICES"))});
    }
  }
  return devices;
}

std::shared_ptr<void> detail::opencl::pinned_memory(int device, Index bytes) {
  cl_context context = nullptr;
  cl_device_id id = nullptr;
  starpu_opencl_get_context(device, &context);
  starpu_opencl_get_device(device, &id);
  // A queue of its own, so that mapping does not wait for the worker's kernels.
  cl_command_queue queue = clCreateCommandQueue(context, id, 0, nullptr);
  if (queue == nullptr) return nullptr;
  cl_mem buffer = clCreateBuffer(context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, nullptr, nullptr);
  void* data = buffer == nullptr ? nullptr
                                 : clEnqueueMapBuffer(queue, buffer, CL_TRUE, CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes,
                                                      0, nullptr, nullptr, nullptr);
  return {data, [queue, buffer](void* mapped) {
            if (mapped != nullptr) clEnqueueUnmapMemObject(queue, buffer, mapped, 0, nullptr, nullptr);
            clFinish(queue);
            if (buffer != nullptr) clReleaseMemObject(buffer);
            clReleaseCommandQueue(queue);
          }};
}

}  // namespace startile
