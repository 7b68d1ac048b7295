#include <dirent.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <random>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>
#include <utility>

namespace startile {

namespace fs = std::filesystem;
using detail::resolved;

namespace {

// A signal handler reads this list, so it is fixed in size and guarded by a spin lock.
std::array<const char*, 4096> temporaries{};
std::atomic_flag temporaries_locked = ATOMIC_FLAG_INIT;

/// Signals are blocked while the lock is held, so a handler can only wait for another thread, and never sees half a
/// step: a file that is made but not listed, or a job's files half renamed.
class TemporariesLock {
 public:
  TemporariesLock() {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before_);
    while (temporaries_locked.test_and_set(std::memory_order_acquire)) sched_yield();
  }
  TemporariesLock(const TemporariesLock&) = delete;
  TemporariesLock& operator=(const TemporariesLock&) = delete;
  ~TemporariesLock() {
    temporaries_locked.clear(std::memory_order_release);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t before_{};
};

int list_temporary(const fs::path& path) {
  for (std::size_t slot = 0; slot < temporaries.size(); ++slot) {
    if (temporaries[slot] != nullptr) continue;
    temporaries[slot] = path.c_str();
    return static_cast<int>(slot);
  }
  throw MachineError(fmt::format("more than {} output files are open at once", temporaries.size()));
}

/// With only the calls that a signal handler may make. It follows no link.
void remove_tree(int parent, const char* name) noexcept {
  if (unlinkat(parent, name, 0) == 0) return;
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 2048> entries{};
  for (ssize_t bytes = 0; (bytes = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry->d_reclen;
      const std::string_view own = entry->d_name;
      if (own != "." && own != "..") remove_tree(folder, entry->d_name);
    }
  }
  close(folder);
  unlinkat(parent, name, AT_REMOVEDIR);
}

std::string temporary_name() {
  std::random_device random;
  return fmt::format(".startile-{:08x}{:08x}.tmp", random(), random());
}

}  // namespace

fs::path detail::resolved(const fs::path& name) {
  std::error_code error;
  fs::path path = fs::absolute(name, error);
  for (int depth = 0; depth < 40 && fs::is_symlink(path, error); ++depth) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  const fs::path canonical = fs::weakly_canonical(path, error);
  return error ? path : canonical;
}

void remove_temporaries() noexcept {
  static std::atomic_flag removing = ATOMIC_FLAG_INIT;
  static std::atomic<bool> removed = false;
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  if (removing.test_and_set()) {
    while (!removed) sched_yield();
    return;
  }
  // The lock stays taken, so that no thread makes or renames a file in the moment before the exit.
  while (temporaries_locked.test_and_set(std::memory_order_acquire)) sched_yield();
  for (const char* path : temporaries) {
    if (path != nullptr) remove_tree(AT_FDCWD, path);
  }
  removed = true;
}

ScratchFolder::ScratchFolder(const fs::path& parent) : path_(resolved(parent) / temporary_name()) {
  const TemporariesLock lock;
  if (mkdir(path_.c_str(), 0700) != 0)
    throw MachineError(fmt::format("cannot make a folder in {}: {}", parent.string(), std::strerror(errno)));
  slot_ = list_temporary(path_);
}

ScratchFolder::~ScratchFolder() {
  const TemporariesLock lock;
  remove_tree(AT_FDCWD, path_.c_str());
  temporaries[slot_] = nullptr;
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (slot_ < 0) return;
  const TemporariesLock lock;
  unlink(temporary_.c_str());
  temporaries[slot_] = nullptr;
}

void OutputFile::fail() const {
  const int cause = errno;
  const std::string message = fmt::format("cannot write {}: {}", name_.string(), std::strerror(cause));
  for (const int users_fault : {ENOENT, ENOTDIR, EACCES, EPERM, EISDIR, EROFS, ENAMETOOLONG, ELOOP, ESPIPE}) {
    if (cause == users_fault) throw InputError(message);
  }
  throw MachineError(message);
}

void OutputFile::create() {
  struct stat status {};
  const bool exists = stat(name_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail();
  if (exists && !S_ISREG(status.st_mode)) {
    descriptor_ = open(name_.c_str(), O_WRONLY | O_CLOEXEC);
    if (descriptor_ < 0) fail();
    return;
  }
  if (exists && access(name_.c_str(), W_OK) != 0) fail();
  temporary_ = target_.parent_path() / temporary_name();
  const TemporariesLock lock;
  slot_ = list_temporary(temporary_);
  descriptor_ = open(temporary_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor_ < 0) fail();
  if (exists) fchmod(descriptor_, status.st_mode & 0777);
}

void OutputFile::pretend() {
  is_pretended_ = true;
  std::error_code ignored;
  errno = EISDIR;
  if (fs::is_directory(name_, ignored)) fail();
  const bool exists = fs::exists(name_, ignored);
  if (exists && access(name_.c_str(), W_OK) != 0) fail();
  if (exists && !fs::is_regular_file(name_, ignored)) return;
  if (access((target_.parent_path() / ".").c_str(), W_OK) != 0) fail();
}

void OutputFile::join(const fs::path& temporary) {
  temporary_ = temporary;
  const TemporariesLock lock;
  slot_ = list_temporary(temporary_);
  descriptor_ = open(temporary_.c_str(), O_RDWR | O_CLOEXEC);
  if (descriptor_ < 0) {
    throw InputError(fmt::format("cannot reach {} ({}): write to a folder that all ranks share", name_.string(),
                                 std::strerror(errno)));
  }
}

void OutputFile::reserve(Index bytes) const {
  if (temporary_.empty()) throw InputError(fmt::format("cannot write {}: it must be a regular file", name_.string()));
  struct statfs disk {};
  if (fstatfs(descriptor_, &disk) == 0 && disk.f_blocks > 0) {
    const auto free_bytes = static_cast<Index>((geteuid() == 0 ? disk.f_bfree : disk.f_bavail) * disk.f_bsize);
    if (bytes > free_bytes) {
      throw MachineError(fmt::format("cannot write {}: no space left for its {} MiB, the disk has {} MiB free",
                                     name_.string(), bytes >> 20, free_bytes >> 20));
    }
  }
  // Taking the blocks now finds a full disk before the work is done. On tmpfs it would zero every page on one core.
  if (disk.f_type != TMPFS_MAGIC && fallocate(descriptor_, 0, 0, bytes) == 0) return;
  if (disk.f_type != TMPFS_MAGIC && (errno == ENOSPC || errno == EDQUOT)) fail();
  if (ftruncate(descriptor_, bytes) != 0) fail();
}

void OutputFile::close() {
  const int descriptor = std::exchange(descriptor_, -1);
  if (descriptor >= 0 && ::close(descriptor) != 0) fail();  // NFS reports a full disk here.
}

void OutputFile::write_at(Index offset, const void* data, Index bytes) const {
  for (Index done = 0; done < bytes && !is_pretended_;) {
    const ssize_t step = pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done, offset + done);
    if (step < 0 && errno != EINTR) fail();
    if (step > 0) done += step;
  }
}

void OutputFile::read_at(Index offset, void* data, Index bytes) const {
  for (Index done = 0; done < bytes;) {
    const ssize_t step = pread(descriptor_, static_cast<char*>(data) + done, bytes - done, offset + done);
    if (step == 0 || (step < 0 && errno != EINTR)) throw MachineError("cannot read back " + name_.string());
    if (step > 0) done += step;
  }
}

void OutputFile::append(std::string_view text) {
  while (!text.empty() && !is_pretended_) {
    const ssize_t step = write(descriptor_, text.data(), text.size());
    if (step < 0 && errno != EINTR) fail();
    if (step > 0) text.remove_prefix(step);
  }
}

OutputFile& Outputs::add(const fs::path& name) {
  std::unique_ptr<OutputFile> file(new OutputFile(name));
  file->target_ = resolved(name);
  std::error_code error;
  if (!fs::exists(name, error) || fs::is_regular_file(name, error)) {
    for (const fs::path& input : inputs_) {
      const std::string own = resolved(input);
      const bool is_inside =
          file->target_.string().starts_with(own.ends_with('/') ? own : own + '/') && fs::exists(name, error);
      if (own == file->target_ || is_inside)
        throw InputError(name.string() + " is an input: choose another output name");
    }
    for (const auto& other : files_) {
      if (other->target_ == file->target_) throw InputError(name.string() + " is named for two outputs");
    }
  }
  return *files_.emplace_back(std::move(file));
}

OutputFile& Outputs::create_shared(const fs::path& name, Index bytes, std::string_view head) {
  const std::string temporary = ranks_.from_root([&] {
    OutputFile& file = add(name);
    pretends_ ? file.pretend() : file.create();
    if (!pretends_) file.reserve(bytes);
    file.append(head);
    return file.temporary_.string();
  });
  ranks_.together([&] {
    if (ranks_.is_root()) return;
    pretends_ ? add(name).pretend() : add(name).join(temporary);
  });
  return *files_.back();
}

OutputFile* Outputs::create(const fs::path& name) {
  ranks_.together([&] {
    if (!ranks_.is_root()) return;
    pretends_ ? add(name).pretend() : add(name).create();
  });
  return ranks_.is_root() ? files_.back().get() : nullptr;
}

void Outputs::will_change(const fs::path& name) { changed_.push_back(resolved(name)); }

std::vector<fs::path> Outputs::read() const {
  std::vector<fs::path> paths(inputs_.size());
  std::ranges::transform(inputs_, paths.begin(), resolved);
  return paths;
}

std::vector<fs::path> Outputs::written() const {
  std::vector<fs::path> paths = changed_;
  for (const auto& file : files_) {
    std::error_code ignored;
    if (!fs::is_other(file->target_, ignored)) paths.push_back(file->target_);
  }
  return paths;
}

void Outputs::synchronize() {
  if (ranks_.size() == 1) return;
  // Network file systems promise only that an open sees what was closed before it.
  ranks_.together([&] {
    if (ranks_.is_root()) return;
    for (const auto& file : files_) file->close();
  });
  ranks_.together([&] {
    if (!ranks_.is_root()) return;
    for (const auto& file : files_) {
      if (file->temporary_.empty()) continue;
      file->close();
      file->descriptor_ = open(file->temporary_.c_str(), O_RDWR | O_CLOEXEC);
      if (file->descriptor_ < 0 || lseek(file->descriptor_, 0, SEEK_END) < 0) file->fail();
    }
  });
}

void Outputs::commit() {
  ranks_.together([&] {
    for (const auto& file : files_) file->close();
  });
  ranks_.together([&] {
    if (!ranks_.is_root()) return;
    const TemporariesLock lock;
    for (const auto& file : files_) {
      if (!file->temporary_.empty() && rename(file->temporary_.c_str(), file->target_.c_str()) != 0) file->fail();
    }
  });
  files_.clear();
}

void detail::replace_file(const fs::path& name, std::string_view contents) {
  Outputs outputs;
  outputs.create(name)->append(contents);
  outputs.commit();
}

}  // namespace startile
