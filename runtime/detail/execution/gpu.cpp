#include <fmt/format.h>

#include <future>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/gpu_names.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::detail::gpu {

#ifdef ST_GPU

#ifdef STARTILE_CUDA
using PointerAttributes = cudaPointerAttributes;
constexpr auto unit_count = cudaDevAttrMultiProcessorCount;
std::optional<Kind> kind() { return Kind::cuda; }
const char* visibility_variable() { return "CUDA_VISIBLE_DEVICES"; }
void* own_stream() { return starpu_cuda_get_local_stream(); }
#else
using PointerAttributes = hipPointerAttribute_t;
constexpr auto unit_count = hipDeviceAttributeMultiprocessorCount;
std::optional<Kind> kind() { return Kind::hip; }
const char* visibility_variable() { return "HIP_VISIBLE_DEVICES"; }
void* own_stream() { return starpu_hip_get_local_stream(); }
#endif

int current_device() {
  int device = 0;
  check(ST_GPU(GetDevice)(&device), "start");
  return device;
}

void make_current(int device) { check(ST_GPU(SetDevice)(device), "choose a device"); }

static int units() {
  int device = 0;
  int count = 1;
  if (ST_GPU(GetDevice)(&device) == ST_GPU(Success))
    static_cast<void>(ST_GPU(DeviceGetAttribute)(&count, unit_count, device));
  return count;
}

void check_launch() {
  const auto status = ST_GPU(GetLastError)();
  if (status == ST_GPU(Success) || status == ST_GPU(ErrorNotReady)) return;
  throw MachineError(fmt::format("a {} kernel did not start: {}", kind_name(*kind()), ST_GPU(GetErrorString)(status)));
}

std::string fault(void* stream) {
  const auto status = ST_GPU(StreamQuery)(static_cast<ST_GPU(Stream_t)>(stream));
  return status == ST_GPU(Success) || status == ST_GPU(ErrorNotReady) ? "" : ST_GPU(GetErrorString)(status);
}

std::shared_ptr<void> pin(const std::shared_ptr<void>& memory, Index bytes) {
  if (ST_GPU(HostRegister)(memory.get(), bytes, ST_GPU(HostRegisterPortable)) == ST_GPU(Success))
    return owned(memory.get(), [memory](void* data) { static_cast<void>(ST_GPU(HostUnregister)(data)); });
  static_cast<void>(ST_GPU(GetLastError)());
  return nullptr;
}

/// The device, if the memory is of this type. HIP before 6 has another name for it, and fails for plain memory.
template <class Attributes = PointerAttributes, class Type>
static std::optional<int> device_if(const void* data, Type type) {
  Attributes found{};
  if (ST_GPU(PointerGetAttributes)(&found, data) != ST_GPU(Success)) {
    static_cast<void>(ST_GPU(GetLastError)());
    return {};
  }
  if constexpr (requires { found.type; }) {
    return found.type == type ? std::optional(found.device) : std::nullopt;
  } else {
    return found.memoryType == type ? std::optional(found.device) : std::nullopt;
  }
}

bool is_pinned(const void* data) { return device_if(data, ST_GPU(MemoryTypeHost)).has_value(); }

std::optional<int> device_of(const void* data) { return device_if(data, ST_GPU(MemoryTypeDevice)); }

void copy_rows(void* stream, void* to, Index to_pitch, const void* from, Index from_pitch, Index bytes, Index rows) {
  auto* own = static_cast<ST_GPU(Stream_t)>(stream);
  check(rows == 1
            ? ST_GPU(MemcpyAsync)(to, from, bytes, ST_GPU(MemcpyDeviceToDevice), own)
            : ST_GPU(Memcpy2DAsync)(to, to_pitch, from, from_pitch, bytes, rows, ST_GPU(MemcpyDeviceToDevice), own),
        "copy");
}

Index free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  return ST_GPU(MemGetInfo)(&free, &total) == ST_GPU(Success) ? static_cast<Index>(free)
                                                              : std::numeric_limits<Index>::max();
}

void wait_for_all() { check(ST_GPU(DeviceSynchronize)(), "end its kernels"); }

void check(int status, const char* what) {
  const auto own = static_cast<ST_GPU(Error_t)>(status);
  if (own == ST_GPU(Success)) return;
  static_cast<void>(ST_GPU(GetLastError)());  // Or the process's next launch would be blamed.
  throw MachineError(fmt::format("{} cannot {}: {}", kind_name(*kind()), what, ST_GPU(GetErrorString)(own)));
}

#else

std::optional<Kind> kind() { return std::nullopt; }
const char* visibility_variable() { return nullptr; }
int current_device() {
  throw InputError("this is the cpu flavour: for a GPU's memory, build with FLAVOUR=cuda or hip");
}
void make_current(int) {}
void* own_stream() { return nullptr; }
static int units() { return 0; }
void check_launch() {}
std::string fault(void*) { return {}; }
std::shared_ptr<void> pin(const std::shared_ptr<void>&, Index) { return nullptr; }
bool is_pinned(const void*) { return false; }
std::optional<int> device_of(const void*) { return {}; }
void copy_rows(void*, void*, Index, const void*, Index, Index, Index) {}
Index free_bytes() { return 0; }
void wait_for_all() {}
void check(int, const char*) {}

#endif

void on_device(int device, const std::function<void()>& step) {
  if (device == current_device()) return step();
  std::async(std::launch::async, [&] {
    make_current(device);
    step();
  }).get();
}

std::shared_ptr<void> owned(void* resource, std::function<void(void*)> release) {
  return {resource, [device = current_device(), release = std::move(release)](void* own) {
            try {
              on_device(device, [&] { release(own); });
            } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
              // The driver has ended or the device is lost, and the resource has gone with it.
            }
          }};
}

}  // namespace startile::detail::gpu

int startile::Gpu::units() const { return detail::gpu::units(); }
