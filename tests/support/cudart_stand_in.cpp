// A stand-in for CUDA's runtime library, which the tests preload. Its devices live in host memory and its kernels do
// nothing, so it checks control flow only.
//
// STAND_IN_GPUS lists the devices, with commas between them:
//   ok    a card that is newer than any target, so that every build's PTX serves it
//   old   a card that is older than any target
//   busy  held by another process, in exclusive mode
//   full  with 1 MiB free
//   part  a partition of the device before it, with the same address and UUID
//   new   listed like "ok", but no kernel starts on it
// STAND_IN_LOG names a file that gets a line for each event: "context N" when device N is started, "reset N",
// "launch N", and "copy N BYTES". As in CUDA 12, choosing a device starts it, and so do most other calls.
#include <cuda_runtime_api.h>
#include <fcntl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

namespace {

constexpr std::size_t device_bytes = std::size_t{8} << 30;

struct Card {
  std::string kind;
  int number;  ///< In STAND_IN_GPUS.
  int bus;
};

std::vector<std::string> list_in(const char* variable) {
  const char* text = std::getenv(variable);
  std::istringstream stream(text != nullptr ? text : "");
  std::vector<std::string> items;
  for (std::string item; std::getline(stream, item, ',');) items.push_back(item);
  return items;
}

std::vector<Card> visible_cards() {
  std::vector<Card> all;
  for (const std::string& kind : list_in("STAND_IN_GPUS")) {
    const auto number = static_cast<int>(all.size());
    all.push_back({kind, number, kind == "part" ? all.back().bus : number});
  }
  if (std::getenv("CUDA_VISIBLE_DEVICES") == nullptr) return all;
  std::vector<Card> visible;
  for (const std::string& number : list_in("CUDA_VISIBLE_DEVICES")) visible.push_back(all.at(std::stoi(number)));
  return visible;
}

struct Allocation {
  std::size_t bytes;
  int device;
};

struct Driver {
  const std::vector<Card> cards = visible_cards();
  std::mutex mutex;
  std::set<int> started;
  std::map<char*, Allocation> allocations;
};

/// The driver reads its variables at the first call. It is never destroyed, since calls come until the process ends.
Driver& driver() {
  static auto* const own = new Driver;
  return *own;
}

thread_local int current = 0;
thread_local cudaError_t last_error = cudaSuccess;

bool exists(int device) { return device >= 0 && device < std::ssize(driver().cards); }
bool current_is(const char* kind) { return driver().cards[current].kind == kind; }
cudaError_t fail(cudaError_t error) { return last_error = error; }

void log(const char* event, const std::string& more = "") {
  const char* path = std::getenv("STAND_IN_LOG");
  if (path == nullptr) return;
  const int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
  dprintf(file, "%s %d%s\n", event, driver().cards[current].number, more.c_str());
  close(file);
}

/// Makes a context on the current device, unless it has one.
cudaError_t start() {
  if (!exists(current)) return fail(cudaErrorNoDevice);
  const std::lock_guard lock(driver().mutex);
  if (driver().started.insert(current).second) log("context");
  return current_is("busy") ? fail(cudaErrorDevicesUnavailable) : cudaSuccess;
}

template <class Step>
cudaError_t once_started(Step step) {
  const cudaError_t status = start();
  if (status == cudaSuccess) step();
  return status;
}

template <class Handle>
cudaError_t make_handle(Handle* handle) {
  static char anything = 0;
  return once_started([&] { *handle = reinterpret_cast<Handle>(&anything); });
}

cudaError_t copy(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t bytes,
                 std::size_t rows) {
  return once_started([&] {
    log("copy", " " + std::to_string(bytes * rows));
    for (std::size_t row = 0; row < rows; ++row)
      std::memmove(static_cast<char*>(to) + row * to_pitch, static_cast<const char*>(from) + row * from_pitch, bytes);
  });
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
extern "C" {

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(driver().cards.size());
  return *count > 0 ? cudaSuccess : fail(cudaErrorNoDevice);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  if (!exists(device)) return fail(cudaErrorInvalidDevice);
  const Card& card = driver().cards[device];
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "Stand-in GPU");
  properties->major = card.kind == "old" ? 3 : 99;
  properties->minor = 5;
  properties->totalGlobalMem = device_bytes;
  properties->pciBusID = card.bus;
  properties->uuid.bytes[0] = static_cast<char>(card.bus);
  properties->unifiedAddressing = properties->concurrentKernels = 1;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrMultiProcessorCount ? 132 : 0;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = current;
  return exists(current) ? cudaSuccess : fail(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int device) {
  if (!exists(device)) return fail(cudaErrorInvalidDevice);
  current = device;
  return start();
}

cudaError_t cudaDeviceReset() {
  log("reset");
  const std::lock_guard lock(driver().mutex);
  for (const auto& [memory, allocation] : driver().allocations) {
    if (allocation.device == current) std::memset(memory, 0xdd, allocation.bytes);
  }
  return cudaSuccess;
}

cudaError_t cudaGetLastError() { return std::exchange(last_error, cudaSuccess); }

const char* cudaGetErrorString(cudaError_t error) {
  if (error == cudaErrorDevicesUnavailable) return "CUDA-capable device(s) is/are busy or unavailable";
  return error == cudaErrorNoKernelImageForDevice ? "no kernel image is available" : "an error of the stand-in";
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  *total = device_bytes;
  return once_started([&] { *free = current_is("full") ? std::size_t{1} << 20 : device_bytes; });
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  return once_started([&] {
    constexpr std::size_t alignment = 256;
    *memory = std::aligned_alloc(alignment, (bytes / alignment + 1) * alignment);
    std::memset(*memory, 0, bytes);
    const std::lock_guard lock(driver().mutex);
    driver().allocations[static_cast<char*>(*memory)] = {bytes, current};
  });
}

cudaError_t cudaFree(void* memory) {
  return once_started([&] {
    const std::lock_guard lock(driver().mutex);
    driver().allocations.erase(static_cast<char*>(memory));
    std::free(memory);
  });
}

cudaError_t cudaPointerGetAttributes(cudaPointerAttributes* attributes, const void* pointer) {
  return once_started([&] {
    *attributes = {};
    attributes->type = cudaMemoryTypeHost;
    const std::lock_guard lock(driver().mutex);
    for (const auto& [memory, allocation] : driver().allocations) {
      if (pointer < memory || pointer >= memory + allocation.bytes) continue;
      attributes->type = cudaMemoryTypeDevice;
      attributes->device = allocation.device;
    }
  });
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned) {
  return once_started([&] { *memory = std::malloc(bytes); });
}
cudaError_t cudaFreeHost(void* memory) {
  return once_started([&] { std::free(memory); });
}
cudaError_t cudaHostRegister(void*, std::size_t, unsigned) { return start(); }
cudaError_t cudaHostUnregister(void*) { return start(); }

cudaError_t cudaMemset(void* memory, int value, std::size_t bytes) {
  return once_started([&] { std::memset(memory, value, bytes); });
}
cudaError_t cudaMemcpy(void* to, const void* from, std::size_t bytes, cudaMemcpyKind) {
  return copy(to, 0, from, 0, bytes, 1);
}
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind, cudaStream_t) {
  return copy(to, 0, from, 0, bytes, 1);
}
cudaError_t cudaMemcpyPeer(void* to, int, const void* from, int, std::size_t bytes) {
  return copy(to, 0, from, 0, bytes, 1);
}
cudaError_t cudaMemcpyPeerAsync(void* to, int, const void* from, int, std::size_t bytes, cudaStream_t) {
  return copy(to, 0, from, 0, bytes, 1);
}
cudaError_t cudaMemcpy2D(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch, std::size_t bytes,
                         std::size_t rows, cudaMemcpyKind) {
  return copy(to, to_pitch, from, from_pitch, bytes, rows);
}
cudaError_t cudaMemcpy2DAsync(void* to, std::size_t to_pitch, const void* from, std::size_t from_pitch,
                              std::size_t bytes, std::size_t rows, cudaMemcpyKind, cudaStream_t) {
  return copy(to, to_pitch, from, from_pitch, bytes, rows);
}

cudaError_t cudaDeviceCanAccessPeer(int* can, int, int) {
  *can = 1;
  return cudaSuccess;
}
cudaError_t cudaDeviceEnablePeerAccess(int, unsigned) { return start(); }
cudaError_t cudaDeviceSynchronize() { return start(); }

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) { return make_handle(stream); }
cudaError_t cudaStreamDestroy(cudaStream_t) { return start(); }
cudaError_t cudaStreamQuery(cudaStream_t) { return start(); }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return start(); }
cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned) { return start(); }

cudaError_t cudaEventCreate(cudaEvent_t* event) { return make_handle(event); }
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return make_handle(event); }
cudaError_t cudaEventDestroy(cudaEvent_t) { return start(); }
cudaError_t cudaEventRecord(cudaEvent_t, cudaStream_t) { return start(); }
cudaError_t cudaEventQuery(cudaEvent_t) { return start(); }
cudaError_t cudaEventSynchronize(cudaEvent_t) { return start(); }
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 1;
  return start();
}

cudaError_t cudaLaunchKernel(const void*, dim3, dim3, void**, std::size_t, cudaStream_t) {
  if (const cudaError_t status = start(); status != cudaSuccess) return status;
  if (current_is("old") || current_is("new")) return fail(cudaErrorNoKernelImageForDevice);
  log("launch");
  return cudaSuccess;
}

// The code that nvcc writes calls these.
cudaError_t __cudaGetKernel(void** kernel, void* function) {
  *kernel = function;
  return cudaSuccess;
}
cudaError_t __cudaLaunchKernel(void* kernel, dim3 grid, dim3 block, void** arguments, std::size_t shared,
                               cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared, stream);
}
unsigned __cudaPushCallConfiguration() { return 0; }
cudaError_t __cudaPopCallConfiguration() { return cudaSuccess; }

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
