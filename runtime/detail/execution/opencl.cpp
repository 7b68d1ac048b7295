#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <startile/runtime/detail/execution/cl_program.hpp>
#include <startile/runtime/detail/execution/opencl.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile {

using namespace detail::opencl;

namespace {

/// As PoCL starts, its LLVM takes over most signals. This gives them back, but for SIGFPE, which its kernels may raise.
class KeptSignals {
 public:
  KeptSignals() {
    for (int number = 1; number < count; ++number) sigaction(number, nullptr, &before_[number]);
  }
  KeptSignals(const KeptSignals&) = delete;
  KeptSignals& operator=(const KeptSignals&) = delete;
  ~KeptSignals() {
    for (int number = 1; number < count; ++number) {
      struct sigaction now = {};
      sigaction(number, nullptr, &now);
      if (number != SIGFPE && now.sa_handler != before_[number].sa_handler)
        sigaction(number, &before_[number], nullptr);
    }
  }

 private:
  static constexpr int count = 32;
  std::array<struct sigaction, count> before_ = {};
};

/// Returns what the device lacks that the kernels for GPUs need, or nothing.
std::string obstacle_of(cl_device_id id, bool has_double) {
  constexpr std::size_t largest_team = 256;
  if (const auto most = device_value<std::size_t>(id, CL_DEVICE_MAX_WORK_GROUP_SIZE); most < largest_team)
    return fmt::format("its work groups hold {} items, and the kernels need {}", most, largest_team);
  // A device without double precision is given only the kernels that use no atomics.
  const std::string extensions = device_text(id, CL_DEVICE_EXTENSIONS);
  for (const char* needed : {"cl_khr_int64_base_atomics", "cl_khr_int64_extended_atomics"}) {
    if (has_double && extensions.find(needed) == std::string::npos)
      return fmt::format("it lacks the 64-bit atomics of {}", needed);
  }
  return {};
}

}  // namespace

void* OpenCl::queue() const {
  detail::opencl::take_last_launch();  // The library's kernels come after it.
  cl_command_queue own = nullptr;
  starpu_opencl_get_queue(device_, &own);
  return own;
}

int OpenCl::units() const {
  return static_cast<int>(device_value<cl_uint>(Target::of_worker(device_).device, CL_DEVICE_MAX_COMPUTE_UNITS));
}

int OpenCl::wavefront() const {
  constexpr cl_device_info amd_wavefront_width = 0x4043;  // Other vendors' drivers give no answer, which reads as 0.
  return device_value<cl_uint>(Target::of_worker(device_).device, amd_wavefront_width) == 64 ? 64 : 32;
}

void OpenCl::enqueue(const ClProgram& program, const char* kernel, const ClRange& range,
                     const std::vector<detail::ClArgument>& arguments) const {
  if (range.items[0] == 0 || range.items[1] == 0) return;
  const std::string key = fmt::format("{} {}", program.name, program.options);
  const auto make = [&] {
    return kernel_of(cached<Program>(key, [&] { return build(program, Target::of_worker(device_)); }), kernel);
  };
  start(cached<Kernel>(key + ' ' + kernel, make), device_, range, arguments);
}

static std::vector<cl_device_id> load_drivers() {
  using namespace detail;
  const KeptSignals signals;
  // PoCL offers no device if it cannot make its cache in the home folder.
  ScopedEnvironment variables;
  if (const auto own = cache_folder("opencl"); !own.empty() && own.parent_path() != user_cache())
    variables.suggest("POCL_CACHE_DIR", own / "pocl");
  std::array<cl_platform_id, 16> platforms{};
  cl_uint platform_count = 0;
  if (clGetPlatformIDs(platforms.size(), platforms.data(), &platform_count) != CL_SUCCESS) return {};
  std::vector<cl_device_id> ids;
  for (std::size_t p = 0; p < std::min<std::size_t>(platform_count, platforms.size()); ++p) {
    std::array<cl_device_id, STARPU_MAXOPENCLDEVS> found{};
    cl_uint count = 0;
    constexpr cl_device_type types = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_ACCELERATOR;
    if (clGetDeviceIDs(platforms[p], types, found.size(), found.data(), &count) != CL_SUCCESS) continue;
    for (std::size_t d = 0; d < count && ids.size() < found.size(); ++d) ids.push_back(found[d]);
  }
  return ids;
}

const std::vector<cl_device_id>& detail::opencl::device_ids() {
  static const std::vector<cl_device_id> ids = load_drivers();
  return ids;
}

std::vector<cl_device_id> detail::opencl::starpu_device_ids() {
  device_ids();  // Loads the drivers in a way that leaves the process's signals as they are.
  ScopedEnvironment variables;
  variables.set("STARPU_OPENCL_ON_CPUS", "1");
  variables.set("STARPU_OPENCL_ONLY_ON_CPUS", "0");
  // StarPU lists the devices once in a process, and has no public call for that alone. This call makes the list, and
  // compiles nothing, because no device has a context yet.
  starpu_opencl_compile_opencl_from_string("", "", "");
  std::vector<cl_device_id> ids(STARPU_MAXOPENCLDEVS);
  for (int number = 0; number < STARPU_MAXOPENCLDEVS; ++number) starpu_opencl_get_device(number, &ids[number]);
  std::erase(ids, nullptr);
  return ids;
}

std::vector<detail::Device> detail::opencl::list() {
  std::vector<Device> devices;
  for (cl_device_id id : device_ids()) {
    const int index = static_cast<int>(devices.size());
    const auto type = device_value<cl_device_type>(id, CL_DEVICE_TYPE);
    const bool has_double = device_value<cl_device_fp_config>(id, CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    devices.push_back({{.kind = Kind::opencl,
                        .name = device_text(id, CL_DEVICE_NAME),
                        .index = index,
                        .has_double = has_double,
                        .on_host = (type & CL_DEVICE_TYPE_CPU) != 0,
                        .memory_bytes = static_cast<Index>(device_value<cl_ulong>(id, CL_DEVICE_GLOBAL_MEM_SIZE))},
                       // A launcher that gives each rank its own GPU does so through these variables.
                       fmt::format("opencl {} {} {}", index, environment("CUDA_VISIBLE_DEVICES"),
                                   environment("ROCR_VISIBLE_DEVICES")),
                       (type & CL_DEVICE_TYPE_ACCELERATOR) != 0,
                       device_value<cl_bool>(id, CL_DEVICE_COMPILER_AVAILABLE) != 0,
                       obstacle_of(id, has_double)});
  }
  return devices;
}

std::string detail::opencl::try_device(int index) {
  cl_device_id id = device_ids().at(index);
  cl_int status = CL_SUCCESS;
  cl_context context = clCreateContext(nullptr, 1, &id, nullptr, nullptr, &status);
  if (status != CL_SUCCESS)
    return fmt::format("it is busy or full, and does not start ({})", starpu_opencl_error_string(status));
  clReleaseContext(context);
  return {};
}

std::shared_ptr<void> detail::opencl::pinned_memory(int device, Index bytes) {
  const auto [context, id] = Target::of_worker(device);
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
