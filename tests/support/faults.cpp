// Preloaded into the program, it makes one thing go wrong at a chosen moment. FAULT is `KIND N`, for the Nth event:
//   pause   Before that task is submitted, it makes FAULT_FOLDER/paused, and waits for FAULT_FOLDER/resume.
//   hold    The same before that write to a Measurement Set.
//   memory  From that task on, the OpenCL device has no room.
//   kernel  OpenCL refuses that kernel and all later ones.
//   write   SIGTERM comes just before that write to a Measurement Set.
// FAULT_LOCKS=absent makes every file lock fail. With FAULT_LOCKS=unseen each succeeds, and nobody else sees it.
// Each rank leaves its process id in FAULT_FOLDER/pid-RANK. Only rank 0 has the fault.
#include <dlfcn.h>
#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdarg>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <sstream>

namespace {

namespace fs = std::filesystem;

std::string variable(const char* name, const char* absent) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : absent;
}

struct Fault {
  Fault() {
    const std::string rank = variable("OMPI_COMM_WORLD_RANK", "0");
    if (rank == "0") std::istringstream(variable("FAULT", "")) >> kind >> left;
    std::ofstream(folder / ("pid-" + rank), std::ios::app) << getpid() << '\n';
  }

  fs::path folder = variable("FAULT_FOLDER", ".");
  std::string kind;
  long left = 0;
  std::atomic<long> seen = 0;
};

Fault* const fault = new Fault;  // Null until it is made, and never destroyed: writes come before and after `main`.

template <class Function>
Function* next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

void pause_until_resumed() {
  std::ofstream(fault->folder / "paused").close();
  while (!fs::exists(fault->folder / "resume")) usleep(2000);
}

void before_write(int descriptor) {
  if (fault == nullptr || (fault->kind != "write" && fault->kind != "hold")) return;
  std::error_code ignored;
  const fs::path file = fs::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  if (file.parent_path().extension() != ".ms" || ++fault->seen != fault->left) return;
  if (fault->kind == "hold") return pause_until_resumed();
  kill(getpid(), SIGTERM);
  usleep(30000);
}

/// Stands in for a call that locks, unless FAULT_LOCKS is unset or empty.
std::optional<int> faulty_lock() {
  const std::string locks = variable("FAULT_LOCKS", "");
  if (locks.empty()) return std::nullopt;
  errno = ENOLCK;
  return locks == "unseen" ? 0 : -1;
}

}  // namespace

extern "C" {

int flock(int descriptor, int operation) noexcept {
  const std::optional<int> result = faulty_lock();
  return result ? *result : next<int(int, int)>("flock")(descriptor, operation);
}

int fcntl(int descriptor, int command, ...) {
  std::va_list more;
  va_start(more, command);
  void* argument = va_arg(more, void*);
  va_end(more);
  const bool asks = command == F_GETLK || command == F_OFD_GETLK;
  const bool locks = command == F_SETLK || command == F_SETLKW || command == F_OFD_SETLK;
  const std::optional<int> result = asks || locks ? faulty_lock() : std::nullopt;
  if (result && asks) static_cast<struct flock*>(argument)->l_type = F_UNLCK;
  return result ? *result : next<int(int, int, ...)>("fcntl")(descriptor, command, argument);
}

int starpu_task_submit(void* task) {
  Dl_info caller{};
  const bool is_ours = dladdr(__builtin_return_address(0), &caller) != 0 &&
                       fs::path(caller.dli_fname).filename().string().starts_with("libstartile");
  if (is_ours && fault->kind == "pause" && ++fault->seen == fault->left) pause_until_resumed();
  if (is_ours && fault->kind == "memory") ++fault->seen;
  return next<decltype(starpu_task_submit)>("starpu_task_submit")(task);
}

int clEnqueueNDRangeKernel(void* queue, void* kernel, std::uint32_t axes, void* offset, void* global, void* local,
                           std::uint32_t waits, void* list, void* event) {
  constexpr int out_of_resources = -5;
  if (fault->kind == "kernel" && ++fault->seen >= fault->left) return out_of_resources;
  return next<decltype(clEnqueueNDRangeKernel)>("clEnqueueNDRangeKernel")(queue, kernel, axes, offset, global, local,
                                                                          waits, list, event);
}

void* clCreateBuffer(void* context, std::uint64_t flags, size_t bytes, void* host, int* status) {
  constexpr int out_of_host_memory = -6;
  if (fault->kind != "memory" || fault->seen < fault->left)
    return next<decltype(clCreateBuffer)>("clCreateBuffer")(context, flags, bytes, host, status);
  if (status != nullptr) *status = out_of_host_memory;
  return nullptr;
}

ssize_t write(int descriptor, const void* data, size_t bytes) {
  static const auto real = next<ssize_t(int, const void*, size_t)>("write");
  before_write(descriptor);
  return real(descriptor, data, bytes);
}

ssize_t pwrite(int descriptor, const void* data, size_t bytes, off_t offset) {
  static const auto real = next<ssize_t(int, const void*, size_t, off_t)>("pwrite");
  before_write(descriptor);
  return real(descriptor, data, bytes, offset);
}
}
