// Preloaded into a program to watch its OpenCL calls. Each of these events adds a line to the file $OPENCL_LOG:
//
//   program               a program has been built, which is when an FPGA's runtime loads a bitstream
//   buffer CALL           a buffer is made, written or mapped
//   null KERNEL INDEX     a kernel's argument is set to a null buffer
//   launch KERNEL ITEMS   a kernel is started, with this many work items in a group
//
// With OPENCL_WAVEFRONT set, every device reports that width of wavefront, as AMD's driver does.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl_ext.h>
#include <dlfcn.h>

#include <array>
#include <cstdlib>
#include <fstream>
#include <string>

#define REAL(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

namespace {

const char* setting(const char* name) {
  return std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
}

void log_line(const std::string& line) {
  static const char* const path = setting("OPENCL_LOG");
  if (path != nullptr) std::ofstream(path, std::ios::app) << line + '\n';
}

std::string name_of(cl_kernel kernel) {
  std::array<char, 256> name{};
  clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, name.size(), name.data(), nullptr);
  return name.data();
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info key, size_t size, void* value, size_t* size_given) {
  static const char* const width = setting("OPENCL_WAVEFRONT");
  if (key != CL_DEVICE_WAVEFRONT_WIDTH_AMD || width == nullptr)
    return REAL(clGetDeviceInfo)(device, key, size, value, size_given);
  *static_cast<cl_uint*>(value) = std::stoi(width);
  return CL_SUCCESS;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id* devices, const char* options,
                      void (*notify)(cl_program, void*), void* data) {
  const cl_int status = REAL(clBuildProgram)(program, count, devices, options, notify, data);
  log_line("program");
  return status;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host, cl_int* status) {
  log_line("buffer clCreateBuffer");
  return REAL(clCreateBuffer)(context, flags, size, host, status);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset, size_t size,
                            const void* data, cl_uint count, const cl_event* after, cl_event* event) {
  log_line("buffer clEnqueueWriteBuffer");
  return REAL(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, data, count, after, event);
}

void* clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags, size_t offset,
                         size_t size, cl_uint count, const cl_event* after, cl_event* event, cl_int* status) {
  log_line("buffer clEnqueueMapBuffer");
  return REAL(clEnqueueMapBuffer)(queue, buffer, blocks, flags, offset, size, count, after, event, status);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void* value) {
  const bool is_zero = size == sizeof(cl_mem) && (value == nullptr || *static_cast<const cl_mem*>(value) == nullptr);
  // Only a buffer may be given no value at all, which tells a null buffer from a number that is 0.
  if (is_zero && REAL(clSetKernelArg)(kernel, index, size, nullptr) == CL_SUCCESS)
    log_line("null " + name_of(kernel) + ' ' + std::to_string(index));
  return REAL(clSetKernelArg)(kernel, index, size, value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint axes, const size_t* offset,
                              const size_t* items, const size_t* group, cl_uint count, const cl_event* after,
                              cl_event* event) {
  log_line("launch " + name_of(kernel) + ' ' + std::to_string(group == nullptr ? 0 : group[0]));
  return REAL(clEnqueueNDRangeKernel)(queue, kernel, axes, offset, items, group, count, after, event);
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
