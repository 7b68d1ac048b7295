#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/detail/execution/cl_program.hpp>
#include <startile/runtime/detail/execution/opencl.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail::opencl {

namespace {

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

std::string quietly(const std::string& options) { return "-w " + options; }

std::string options_for(const ClProgram& text, cl_device_id device) {
  constexpr cl_device_info nvidia_generation = 0x4000;
  cl_uint generation = 0;
  std::string options = text.options;
  if (clGetDeviceInfo(device, nvidia_generation, sizeof generation, &generation, nullptr) != CL_SUCCESS) return options;
  if (generation < 7) options += " -DBEFORE_VOLTA";
  if (text.most_registers > 0) options += fmt::format(" -cl-nv-maxrregcount={}", text.most_registers);
  return options;
}

}  // namespace

void check(cl_int status, std::string_view what) {
  if (status != CL_SUCCESS) {
    throw MachineError(fmt::format("OpenCL failed to {}: {}", what, starpu_opencl_error_string(status)));
  }
}

std::string device_text(cl_device_id device, cl_device_info key) {
  std::size_t size = 0;
  clGetDeviceInfo(device, key, 0, nullptr, &size);
  std::vector<char> text(size + 1);
  clGetDeviceInfo(device, key, size, text.data(), nullptr);
  return text.data();
}

Target Target::of_worker(int device) {
  Target target;
  starpu_opencl_get_context(device, &target.context);
  starpu_opencl_get_device(device, &target.device);
  return target;
}

std::shared_ptr<Program> compile(const ClProgram& text, const Target& target) {
  const char* source = text.source.data();
  const std::size_t size = text.source.size();
  cl_int status = CL_SUCCESS;
  cl_program handle = clCreateProgramWithSource(target.context, 1, &source, &size, &status);
  check(status, "load a program");
  std::shared_ptr<Program> program(handle, clReleaseProgram);
  const std::string options = quietly(options_for(text, target.device));
  if (clBuildProgram(handle, 1, &target.device, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    throw MachineError(fmt::format("the OpenCL program {} does not build for {}: {}", text.name,
                                   device_text(target.device, CL_DEVICE_NAME), build_error(handle, target.device)));
  }
  return program;
}

std::string binary_of(Program& program) {
  std::size_t size = 0;
  if (clGetProgramInfo(&program, CL_PROGRAM_BINARY_SIZES, sizeof size, &size, nullptr) != CL_SUCCESS) return {};
  std::string binary(size, '\0');
  char* data = binary.data();
  return clGetProgramInfo(&program, CL_PROGRAM_BINARIES, sizeof data, &data, nullptr) == CL_SUCCESS ? binary : "";
}

std::shared_ptr<Program> load_binary(const std::string& binary, const Target& target, const std::string& options) {
  if (binary.empty()) return nullptr;
  const auto* bytes = reinterpret_cast<const unsigned char*>(binary.data());
  const std::size_t size = binary.size();
  cl_program handle = clCreateProgramWithBinary(target.context, 1, &target.device, &size, &bytes, nullptr, nullptr);
  if (handle == nullptr) return nullptr;
  std::shared_ptr<Program> program(handle, clReleaseProgram);
  return clBuildProgram(handle, 1, &target.device, quietly(options).c_str(), nullptr, nullptr) == CL_SUCCESS ? program
                                                                                                             : nullptr;
}

std::shared_ptr<Program> build(const ClProgram& text, const Target& target) {
  // Asked for a binary, PoCL compiles every kernel, used or not. It has a cache of its own.
  if ((device_value<cl_device_type>(target.device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0)
    return compile(text, target);
  const std::string options = options_for(text, target.device);
  const Memo memo("opencl/" +
                  fingerprint(fmt::format("{}\n{}\n{}\n{}\n{}", device_text(target.device, CL_DEVICE_NAME),
                                          device_text(target.device, CL_DEVICE_VERSION),
                                          device_text(target.device, CL_DRIVER_VERSION), options, text.source)));
  if (auto program = load_binary(memo.read(), target, options)) return program;
  std::shared_ptr<Program> program = compile(text, target);
  memo.write(binary_of(*program));
  return program;
}

std::shared_ptr<Kernel> kernel_of(Program& program, const std::string& name) {
  cl_int status = CL_SUCCESS;
  cl_kernel made = clCreateKernel(&program, name.c_str(), &status);
  check(status, "find the kernel " + name);
  return {made, clReleaseKernel};
}

static thread_local Launch last_launch;

Launch take_last_launch() { return std::exchange(last_launch, {}); }

double Launch::end() const {
  std::array<cl_ulong, 2> nanoseconds{};
  const auto ask = [&](cl_profiling_info what, cl_ulong& answer) {
    return clGetEventProfilingInfo(static_cast<cl_event>(event.get()), what, sizeof answer, &answer, nullptr) ==
           CL_SUCCESS;
  };
  const bool is_known = event && ask(CL_PROFILING_COMMAND_QUEUED, nanoseconds[0]) &&
                        ask(CL_PROFILING_COMMAND_END, nanoseconds[1]) && nanoseconds[1] > nanoseconds[0];
  return is_known ? queued_at + 1e-9 * static_cast<double>(nanoseconds[1] - nanoseconds[0]) : HUGE_VAL;
}

void start(Kernel& kernel, int device, const ClRange& range, const std::vector<ClArgument>& arguments) {
  for (cl_uint i = 0; i < arguments.size(); ++i) {
    check(clSetKernelArg(&kernel, i, arguments[i].bytes, arguments[i].value), "set a kernel's argument");
  }
  std::array<std::size_t, 2> global{};
  std::array<std::size_t, 2> local{};
  for (std::size_t axis = 0; axis < 2; ++axis) {
    local[axis] = range.group[axis];
    global[axis] = ceil_div(range.items[axis], range.group[axis]) * range.group[axis];
  }
  cl_command_queue queue = nullptr;
  starpu_opencl_get_queue(device, &queue);
  cl_event event = nullptr;
  const double queued_at = now();
  check(clEnqueueNDRangeKernel(queue, &kernel, global[1] > 1 ? 2 : 1, nullptr, global.data(), local.data(), 0, nullptr,
                               &event),
        "start a kernel");
  last_launch = {{event, clReleaseEvent}, queued_at};
  check(clFlush(queue), "start a kernel");
}

}  // namespace startile::detail::opencl
