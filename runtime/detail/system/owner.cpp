#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>
#include <sstream>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/owner.hpp>

namespace startile::detail {

namespace fs = std::filesystem;

namespace {

/// The parts of an owner file's name. A process id means something only within one boot and one namespace, and the
/// start time tells a process from a later one with the same id.
struct Process {
  std::string boot;
  unsigned long long id_namespace = 0;
  pid_t id = 0;
  unsigned long long start_ticks = 0;
};

struct ProcessState {
  char letter = '?';
  long threads = 0;
  unsigned long long start_ticks = 0;  // 0 where /proc hides the process.
};

/// Fields 3, 20 and 22 of /proc/PROCESS/stat. Field 2 is a name in brackets, which may hold blanks.
ProcessState state_of(const std::string& process) {
  const std::string text = file_contents("/proc/" + process + "/stat").value_or("");
  std::istringstream fields(text.substr(text.rfind(')') + 1));
  ProcessState state;
  std::string skipped;
  fields >> state.letter;
  for (int field = 4; field < 20; ++field) fields >> skipped;
  fields >> state.threads >> skipped >> state.start_ticks;
  return state;
}

/// The boot is "unknown" where /proc does not tell it.
Process this_process() {
  const std::optional<std::string> boot = file_contents("/proc/sys/kernel/random/boot_id");
  struct stat id_namespace {};
  const bool is_known = boot && stat("/proc/self/ns/pid", &id_namespace) == 0;
  return {is_known ? fingerprint(*boot) : "unknown", id_namespace.st_ino, getpid(), state_of("self").start_ticks};
}

Process process_named(std::string name) {
  std::ranges::replace(name, '-', ' ');
  Process process;
  std::istringstream(name) >> process.boot >> process.id_namespace >> process.id >> process.start_ticks;
  return process;
}

bool is_running(const Process& process) {
  if (kill(process.id, 0) != 0 && errno == ESRCH) return false;
  const ProcessState state = state_of(std::to_string(process.id));
  const bool is_unreaped = state.letter == 'Z' && state.threads <= 1;
  return state.start_ticks == 0 || (state.start_ticks == process.start_ticks && !is_unreaped);
}

bool is_mounted_with(int descriptor, std::string_view option) {
  struct stat status {};
  if (fstat(descriptor, &status) != 0) return false;
  const std::string device = fmt::format(" {}:{} ", major(status.st_dev), minor(status.st_dev));
  std::istringstream mounts(file_contents("/proc/self/mountinfo").value_or(""));
  for (std::string line; std::getline(mounts, line);) {
    if (line.find(device) != std::string::npos) return line.find(fmt::format(",{}", option)) != std::string::npos;
  }
  return false;
}

/// NFS and Lustre can be mounted so that a lock succeeds and no other host learns of it. So may an unlisted system.
bool shares_locks(int descriptor) {
  constexpr std::uint32_t zfs = 0x2fc12fc1;
  constexpr std::uint32_t gpfs = 0x47504653;
  constexpr std::uint32_t ceph = 0x00c36400;
  constexpr std::uint32_t lustre = 0x0bd00bd0;
  constexpr std::array<std::uint32_t, 9> always{EXT4_SUPER_MAGIC,
                                                XFS_SUPER_MAGIC,
                                                BTRFS_SUPER_MAGIC,
                                                F2FS_SUPER_MAGIC,
                                                TMPFS_MAGIC,
                                                OVERLAYFS_SUPER_MAGIC,
                                                zfs,
                                                gpfs,
                                                ceph};
  struct statfs disk {};
  if (fstatfs(descriptor, &disk) != 0) return false;
  const auto type = static_cast<std::uint32_t>(disk.f_type);
  if (type == NFS_SUPER_MAGIC) return is_mounted_with(descriptor, "local_lock=none");
  if (type == lustre) return is_mounted_with(descriptor, "flock");
  return std::ranges::count(always, type) > 0;
}

struct flock whole_file(short type) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_whence = SEEK_SET;
  return lock;
}

struct LockState {
  bool is_held = false;
  LockReach reach = LockReach::nowhere;  // Also where the file or its lock cannot be examined.
};

LockState lock_state_of(const fs::path& path) {
  const int descriptor = open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
  if (descriptor < 0) return {};
  // An owner records the reach after it has locked the file, so the two are read in the opposite order.
  struct stat status {};
  struct flock lock = whole_file(F_RDLCK);
  const bool is_examined = fstat(descriptor, &status) == 0 && fcntl(descriptor, F_OFD_GETLK, &lock) == 0;
  close(descriptor);
  if (!is_examined || status.st_size > static_cast<off_t>(LockReach::all_hosts)) return {};
  return {lock.l_type == F_WRLCK, static_cast<LockReach>(status.st_size)};
}

}  // namespace

std::string new_owner_name() {
  const Process own = this_process();
  return fmt::format("{}-{}-{}-{}-{:08x}", own.boot, own.id_namespace, own.id, own.start_ticks, std::random_device()());
}

bool is_locked(const fs::path& path) { return lock_state_of(path).is_held; }

LockReach lock_owner_file(int descriptor, const fs::path& path) {
  struct flock lock = whole_file(F_WRLCK);
  if (fcntl(descriptor, F_OFD_SETLK, &lock) != 0 || !is_locked(path)) return LockReach::nowhere;
  const LockReach reach = shares_locks(descriptor) ? LockReach::all_hosts : LockReach::this_host;
  return ftruncate(descriptor, static_cast<off_t>(reach)) == 0 ? reach : LockReach::nowhere;
}

Liveness liveness_of(const fs::path& owner_file, LockReach own_reach) {
  const LockState lock = lock_state_of(owner_file);
  const Process own = this_process();
  const Process owner = process_named(owner_file.filename());
  const bool is_on_this_host = owner.boot == own.boot && own.boot != "unknown";
  if (is_on_this_host && owner.id_namespace == own.id_namespace && owner.id > 0)
    return is_running(owner) ? Liveness::running : Liveness::ended;
  if (lock.is_held) return Liveness::running;
  const LockReach needed = is_on_this_host ? LockReach::this_host : LockReach::all_hosts;
  return std::min(lock.reach, own_reach) >= needed ? Liveness::ended : Liveness::unknown;
}

}  // namespace startile::detail
