#include <fmt/format.h>

#include <startile/runtime/detail/gpu.hpp>
#include <startile/runtime/detail/gpu_names.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::detail::gpu {

#ifdef ST_GPU

#ifdef STARTILE_CUDA
using Properties = cudaDeviceProp;
constexpr auto unit_count = cudaDevAttrMultiProcessorCount;
std::optional<Kind> kind() { return Kind::cuda; }
const char* visibility_variable() { return "CUDA_VISIBLE_DEVICES"; }
void* own_stream() { return starpu_cuda_get_local_stream(); }
#else
using Properties = hipDeviceProp_t;
constexpr auto unit_count = hipDeviceAttributeMultiprocessorCount;
std::optional<Kind> kind() { return Kind::hip; }
const char* visibility_variable() { return "HIP_VISIBLE_DEVICES"; }
void* own_stream() { return starpu_hip_get_local_stream(); }
#endif

std::vector<Device> list() {
  int count = 0;
  if (ST_GPU(GetDeviceCount)(&count) != ST_GPU(Success)) return {};
  std::vector<Device> devices;
  for (int index = 0; index < count; ++index) {
    Properties card{};
    if (ST_GPU(GetDeviceProperties)(&card, index) != ST_GPU(Success)) continue;
    devices.push_back({{.kind = *kind(),
                        .name = card.name,
                        .index = index,
                        .on_host = false,
                        .memory_bytes = static_cast<Index>(card.totalGlobalMem)},
                       fmt::format("{}:{}:{}", card.pciDomainID, card.pciBusID, card.pciDeviceID)});
  }
  return devices;
}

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

bool pin(int device, void* data, Index bytes) {
  // On a device that we use, or the call would start another.
  int before = 0;
  if (ST_GPU(GetDevice)(&before) != ST_GPU(Success)) return false;
  if (before != device && ST_GPU(SetDevice)(device) != ST_GPU(Success)) return false;
  const bool pinned = ST_GPU(HostRegister)(data, bytes, ST_GPU(HostRegisterPortable)) == ST_GPU(Success);
  if (before != device && before != 0) static_cast<void>(ST_GPU(SetDevice)(before));
  return pinned;
}

void unpin(void* data) { static_cast<void>(ST_GPU(HostUnregister)(data)); }

#else

std::optional<Kind> kind() { return std::nullopt; }
const char* visibility_variable() { return nullptr; }
std::vector<Device> list() { return {}; }
void* own_stream() { return nullptr; }
static int units() { return 0; }
void check_launch() {}
std::string fault(void*) { return {}; }
bool pin(int, void*, Index) { return false; }
void unpin(void*) {}

#endif

}  // namespace startile::detail::gpu

int startile::Gpu::units() const { return detail::gpu::units(); }
