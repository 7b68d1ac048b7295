// Preloaded by the tests, this makes PoCL's devices pose as GPUs. DISGUISE may add a defect to them: "no-atomics" or
// "busy".
#include <CL/cl.h>
#include <dlfcn.h>

#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

bool has_defect(std::string_view defect) {
  const char* chosen = std::getenv("DISGUISE");
  return chosen != nullptr && chosen == defect;
}

template <class Function>
Function* real(Function* /*own*/, const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
cl_int clGetDeviceInfo(cl_device_id device, cl_device_info key, size_t bytes, void* value, size_t* needed) {
  const cl_int status = real(clGetDeviceInfo, "clGetDeviceInfo")(device, key, bytes, value, needed);
  if (status != CL_SUCCESS || value == nullptr) return status;
  if (key == CL_DEVICE_TYPE) *static_cast<cl_device_type*>(value) = CL_DEVICE_TYPE_GPU;
  if (key == CL_DEVICE_EXTENSIONS && has_defect("no-atomics"))
    std::strncpy(static_cast<char*>(value), "cl_khr_fp64", bytes);
  return status;
}

cl_context clCreateContext(const cl_context_properties* properties, cl_uint count, const cl_device_id* devices,
                           void (*notify)(const char*, const void*, size_t, void*), void* data, cl_int* status) {
  if (!has_defect("busy"))
    return real(clCreateContext, "clCreateContext")(properties, count, devices, notify, data, status);
  if (status != nullptr) *status = CL_DEVICE_NOT_AVAILABLE;
  return nullptr;
}
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
