#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <sstream>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/execution/gpu_names.hpp>
#include <startile/runtime/detail/session/device.hpp>

namespace startile::detail::gpu {

bool has_code_for(const std::string& targets, const std::string& architecture) {
  const auto without_features = [](const std::string& name) { return name.substr(0, name.find(':')); };
  const auto capability = [](const std::string& name) { return std::strtol(&name[name.find('_') + 1], nullptr, 10); };
  std::istringstream list(targets);
  for (std::string target; list >> target;) {
    if (architecture.starts_with("sm_")) {
      // PTX serves every later card. Machine code serves only the later cards of its own major version.
      const long built = capability(target);
      const long card = capability(architecture);
      if (built <= card && (target.starts_with("compute_") || built / 10 == card / 10)) return true;
    } else if (without_features(target) == without_features(architecture) || target.ends_with("generic")) {
      return true;  // Only the driver knows which cards a generic target serves, so `try_device` decides.
    }
  }
  return false;
}

#ifdef ST_GPU

/// Defined in empty_kernel.cu.
void start_empty_kernel();

namespace {

#ifdef STARTILE_CUDA
using Properties = cudaDeviceProp;
constexpr int starpu_device_limit = STARPU_MAXCUDADEVS;
#else
using Properties = hipDeviceProp_t;
constexpr int starpu_device_limit = STARPU_MAXHIPDEVS;
#endif

#if defined(STARTILE_CUDA) || defined(__HIP_PLATFORM_NVIDIA__)
std::string architecture_of(const Properties& card) { return fmt::format("sm_{}{}", card.major, card.minor); }

/// The MIG instances of one card share a PCI address, and differ in their UUIDs.
std::string hardware_name(const Properties& card, int /*index*/) {
  return fmt::format("{}:{}:{} {}", card.pciDomainID, card.pciBusID, card.pciDeviceID,
                     std::string_view(card.uuid.bytes, sizeof card.uuid.bytes));
}
#else
std::string architecture_of(const Properties& card) { return card.gcnArchName; }

/// The partitions of an MI300 differ in the function of their PCI address, which the properties leave out.
std::string hardware_name(const Properties& /*card*/, int index) {
  std::array<char, 32> address{};
  hipUUID uuid{};
  static_cast<void>(hipDeviceGetPCIBusId(address.data(), address.size() - 1, index));
  static_cast<void>(hipDeviceGetUuid(&uuid, index));
  return fmt::format("{} {}", address.data(), std::string_view(uuid.bytes, sizeof uuid.bytes));
}
#endif

std::string obstacle_of(const Properties& card, int index) {
  if (const std::string architecture = architecture_of(card); !has_code_for(STARTILE_GPU_TARGETS, architecture))
    return fmt::format("this build has code for {}, and none for {}", STARTILE_GPU_TARGETS, architecture);
  if (index >= starpu_device_limit) {
    return fmt::format("this StarPU was built for the first {} devices, so choose it with {}", starpu_device_limit,
                       visibility_variable());
  }
  return {};
}

}  // namespace

std::vector<Device> list() {
  int count = 0;
  if (ST_GPU(GetDeviceCount)(&count) != ST_GPU(Success)) return {};
  std::vector<Device> devices;
  std::vector<std::string> names;
  for (int index = 0; index < count; ++index) {
    Properties card{};
    const auto status = ST_GPU(GetDeviceProperties)(&card, index);
    names.push_back(hardware_name(card, index));
    devices.push_back(
        {.group = {.kind = *kind(),
                   .name = status == ST_GPU(Success) ? card.name : "unknown",
                   .index = index,
                   .on_host = false,
                   .memory_bytes = static_cast<Index>(card.totalGlobalMem)},
         // Some drivers give all partitions of a card one name, and only their order then tells them apart.
         .identity = fmt::format("{} {}", names.back(), std::ranges::count(names, names.back())),
         .obstacle = status == ST_GPU(Success) ? obstacle_of(card, index) : ST_GPU(GetErrorString)(status)});
  }
  return devices;
}

std::string driver_obstacle() {
#ifdef STARTILE_CUDA
  int count = 0;
  int version = 0;
  if (cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver && cudaDriverGetVersion(&version) == cudaSuccess &&
      version > 0) {
    return fmt::format("the NVIDIA driver supports CUDA {}.{}, and this build needs {}", version / 1000,
                       version % 1000 / 10, CUDART_VERSION / 1000);
  }
#endif
  return {};
}

std::string try_device(int index) {
  constexpr Index least_free_bytes = Index{128} << 20;
  auto status = ST_GPU(SetDevice)(index);
  if (status == ST_GPU(Success)) status = ST_GPU(Free)(nullptr);  // Before CUDA 12, this call makes the context.
  if (status != ST_GPU(Success))
    return fmt::format("it is busy or full, and does not start ({})", ST_GPU(GetErrorString)(status));
  if (const Index free = free_bytes(); free < least_free_bytes)
    return fmt::format("it is full, with less than {} MiB free", least_free_bytes >> 20);
  start_empty_kernel();
  status = ST_GPU(GetLastError)();
  if (status == ST_GPU(Success)) return {};
  return fmt::format("it cannot run this build's code for {} ({})", STARTILE_GPU_TARGETS,
                     ST_GPU(GetErrorString)(status));
}

#else

std::vector<Device> list() { return {}; }
std::string driver_obstacle() { return {}; }
std::string try_device(int) { return {}; }

#endif

}  // namespace startile::detail::gpu
