#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <startile/runtime/detail/system/file_map.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/detail/system/workspace.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>
#include <utility>

namespace startile {

namespace fs = std::filesystem;
using detail::FileMap;
using detail::resolved;
using detail::Temporary;
using detail::WholeStep;
using detail::Workspace;

namespace {

[[noreturn]] void fail_to_write(const fs::path& name, int cause) {
  errno = cause;
  detail::check_open_files(name);
  const std::string message = fmt::format("cannot write {}: {}", name.string(), std::strerror(cause));
  for (const int users_fault : {ENOENT, ENOTDIR, EACCES, EPERM, EISDIR, EROFS, ENAMETOOLONG, ELOOP, ESPIPE}) {
    if (cause == users_fault) throw InputError(message);
  }
  throw MachineError(message);
}

/// `name` is what messages call the file that is to be written in the folder.
std::unique_ptr<Workspace> workspace_in(const fs::path& folder, const fs::path& name) {
  try {
    return std::make_unique<Workspace>(folder);
  } catch (const std::system_error& error) {
    fail_to_write(name, error.code().value());
  }
}

/// Creates a temporary that those may read who may read `target`. Returns its descriptor, or -1.
int create_temporary(const fs::path& temporary, const fs::path& target) {
  const bool replaces = access(target.c_str(), F_OK) == 0;
  if (replaces && access(target.c_str(), W_OK) != 0) return -1;
  const WholeStep step;
  const int descriptor = detail::above_standard_streams(
      open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666));
  if (descriptor >= 0 && replaces) detail::copy_access(target, descriptor);
  return descriptor;
}

/// The inode and the time of the last change. The inode is 0 for a file that is absent.
std::pair<std::uint64_t, fs::file_time_type> version_of(const fs::path& file) {
  struct stat status {};
  std::error_code ignored;
  return {stat(file.c_str(), &status) == 0 ? status.st_ino : 0, fs::last_write_time(file, ignored)};
}

/// On failure it returns false, and `errno` has the cause.
bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t step = write(descriptor, text.data(), text.size());
    if (step < 0 && errno != EINTR) return false;
    if (step > 0) text.remove_prefix(step);
  }
  return true;
}

/// Returns the descriptor of stdout or stderr if it is redirected to this regular file, and else -1.
int standard_stream_at(const struct stat& file) {
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) {
    struct stat own {};
    if (fstat(stream, &own) == 0 && S_ISREG(own.st_mode) && own.st_dev == file.st_dev && own.st_ino == file.st_ino)
      return stream;
  }
  return -1;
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

ScratchFolder::ScratchFolder(const fs::path& parent) {
  try {
    workspace_ = std::make_unique<Workspace>(resolved(parent));
    path_ = workspace_->temporary_for("");
    const WholeStep step;
    if (mkdir(path_.c_str(), 0700) != 0) throw std::system_error(errno, std::generic_category());
  } catch (const std::system_error& error) {
    throw MachineError(fmt::format("cannot make a folder in {}: {}", parent.string(), error.code().message()));
  }
}

ScratchFolder::~ScratchFolder() = default;

OutputFile::OutputFile(fs::path name) : name_(std::move(name)) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (listed_) listed_->remove();
}

void OutputFile::fail(int cause) const { fail_to_write(name_, cause); }

bool OutputFile::open_stream() {
  struct stat status {};
  if (stat(name_.c_str(), &status) != 0) {
    if (errno != ENOENT) fail();
    return false;
  }
  // Replacing what /dev/stdout leads to would lose a redirected log.
  const int stream = standard_stream_at(status);
  if (stream < 0 && S_ISREG(status.st_mode)) return false;
  descriptor_ = stream >= 0 ? fcntl(stream, F_DUPFD_CLOEXEC, 0) : open(name_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor_ < 0) fail();
  return true;
}

void OutputFile::check_replacing(const Replaces& replaces) const {
  struct stat status {};
  if (!replaces.accepts || stat(name_.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return;
  if (status.st_size == 0 || standard_stream_at(status) >= 0 || replaces.accepts(name_)) return;
  throw InputError(fmt::format("{} exists, and is not {}: choose another output name, or remove that file first",
                               name_.string(), replaces.description));
}

void OutputFile::create(const fs::path& temporary) {
  temporary_ = temporary;
  descriptor_ = create_temporary(temporary_, target_);
  if (descriptor_ < 0) fail();
}

/// A job renames a new file into place, which changes both the inode and the time. `touch` changes only the time, and
/// some file systems give a file a new inode number at will.
bool OutputFile::was_written_by_another() const {
  const auto [inode, changed] = version_of(target_);
  return inode != 0 && inode != replaced_.first && changed != replaced_.second;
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
  listed_ = std::make_unique<Temporary>(temporary_);
  descriptor_ = detail::above_standard_streams(open(temporary_.c_str(), O_RDWR | O_CLOEXEC));
  if (descriptor_ < 0) {
    detail::check_open_files(name_);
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

void OutputFile::map() {
  // These let one thread at a time into `pwrite`, and either keep the blocks that were taken or say in time that
  // there are none.
  constexpr std::array<long, 3> suitable{EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, TMPFS_MAGIC};
  struct statfs disk {};
  struct stat status {};
  if (fstatfs(descriptor_, &disk) != 0 || std::ranges::count(suitable, disk.f_type) == 0) return;
  if (fstat(descriptor_, &status) != 0 || status.st_size < 4 * FileMap::unit) return;
  map_ = FileMap::of(descriptor_, 0, status.st_size, FileMap::Use::writing);
}

Index OutputFile::write_mapped(Index offset, const char* data, Index bytes) const {
  Index done = 0;
  for (Index count = 0; done < bytes; done += count) {
    const Index at = offset + done;
    count = std::min(bytes - done, FileMap::unit - at % FileMap::unit);
    if (!map_->fill(at, count)) break;
    std::memcpy(map_->data() + at, data + done, count);
    map_->drop(at, count);
  }
  errno = EIO;
  if (!map_->is_whole()) fail();
  return done;
}

void OutputFile::close() {
  map_.reset();
  const int descriptor = std::exchange(descriptor_, -1);
  if (descriptor >= 0 && ::close(descriptor) != 0) fail();  // NFS reports a full disk here.
}

void OutputFile::write_at(Index offset, const void* data, Index bytes) const {
  const auto* from = static_cast<const char*>(data);
  // `pwrite` is the cheaper, but a large write does not queue for it.
  const bool may_be_mapped = map_ && bytes >= FileMap::unit / 4 && offset + bytes <= map_->size();
  std::unique_lock turn(writing_, std::defer_lock);
  Index done = may_be_mapped && !turn.try_lock() ? write_mapped(offset, from, bytes) : 0;
  while (done < bytes && !is_pretended_) {
    const ssize_t step = pwrite(descriptor_, from + done, bytes - done, offset + done);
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
  if (is_pretended_ || stream_failure_ != 0 || write_all(descriptor_, text)) return;
  if (!temporary_.empty()) fail();
  stream_failure_ = errno;  // A reader that leaves early must not cost the job its files.
}

Outputs::Outputs(Ranks ranks, std::vector<fs::path> inputs) : ranks_(std::move(ranks)), inputs_(std::move(inputs)) {}
Outputs::Outputs(Outputs&&) noexcept = default;
Outputs& Outputs::operator=(Outputs&&) noexcept = default;
Outputs::~Outputs() = default;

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

OutputFile& Outputs::add_on_root(const fs::path& name, const Replaces& replaces) {
  OutputFile& file = add(name);
  file.replaced_ = version_of(file.target_);
  file.check_replacing(replaces);
  if (pretends_) {
    file.pretend();
  } else if (!file.open_stream()) {
    claim(file);
  }
  return file;
}

void Outputs::claim(OutputFile& file) {
  const fs::path folder = file.target_.parent_path();
  if (!workspaces_.contains(folder)) workspaces_.emplace(folder, workspace_in(folder, file.name_));
  const Workspace& workspace = *workspaces_.at(folder);
  if (workspace.is_claimed(file.target_.filename())) {
    throw InputError(fmt::format("another run is writing {}: wait for it to end, or give each run its own output",
                                 file.name_.string()));
  }
  file.create(workspace.temporary_for(file.target_.filename()));
}

OutputFile& Outputs::create_shared(const fs::path& name, Index bytes, std::string_view head, const Replaces& replaces) {
  const std::string temporary = ranks_.from_root([&] {
    OutputFile& file = add_on_root(name, replaces);
    if (!pretends_) file.reserve(bytes);
    file.append(head);
    return file.temporary_.string();
  });
  ranks_.together([&] {
    if (ranks_.is_root()) return;
    pretends_ ? add(name).pretend() : add(name).join(temporary);
  });
  if (!pretends_) files_.back()->map();
  return *files_.back();
}

OutputFile* Outputs::create(const fs::path& name, const Replaces& replaces) {
  ranks_.together([&] {
    if (ranks_.is_root()) add_on_root(name, replaces);
  });
  return ranks_.is_root() ? files_.back().get() : nullptr;
}

void Outputs::will_change(const fs::path& name) {
  const fs::path folder = changed_.emplace_back(resolved(name));
  std::error_code ignored;
  if (pretends_ || !ranks_.is_root() || workspaces_.contains(folder)) return;
  if (!fs::is_directory(folder, ignored) || access(folder.c_str(), W_OK) != 0) return;
  OutputFile whole(name);
  whole.target_ = folder / "the whole folder";
  claim(whole);
}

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
      file->descriptor_ = detail::above_standard_streams(open(file->temporary_.c_str(), O_RDWR | O_CLOEXEC));
      if (file->descriptor_ < 0 || lseek(file->descriptor_, 0, SEEK_END) < 0) file->fail();
    }
  });
}

void Outputs::commit() {
  ranks_.together([&] {
    for (const auto& file : files_) {
      file->close();
      if (!ranks_.is_root()) file->listed_.reset();  // Or a signal here would take files that rank 0 is renaming.
    }
  });
  ranks_.together([&] {
    if (ranks_.is_root()) rename_all();
  });
  files_.clear();
}

void Outputs::rename_all() {
  // All jobs take their folders in the same order, so none waits for a job that waits for it.
  for (const auto& [folder, workspace] : workspaces_) {
    const auto is_here = [&here = folder](const auto& file) { return file->target_.parent_path() == here; };
    try {
      if (std::ranges::any_of(files_, is_here)) workspace->begin_renaming();
    } catch (const std::system_error& error) {
      (*std::ranges::find_if(files_, is_here))->fail(error.code().value());
    }
  }
  // Two jobs miss each other's claims if they start together, or on hosts that share no locks.
  for (const auto& file : files_) {
    if (file->temporary_.empty() || !file->was_written_by_another()) continue;
    throw InputError(
        fmt::format("another run wrote {} during this one, whose files are dropped: give each run its own output",
                    file->name_.string()));
  }
  {
    const WholeStep step;
    for (const auto& file : files_) {
      if (file->temporary_.empty()) continue;
      if (rename(file->temporary_.c_str(), file->target_.c_str()) != 0) file->fail();
      workspaces_.at(file->target_.parent_path())->continue_renaming();
    }
    workspaces_.clear();
  }
  for (const auto& file : files_) {
    if (file->stream_failure_ != 0) file->fail(file->stream_failure_);
  }
}

void detail::replace_file(const fs::path& name, std::string_view contents) {
  const fs::path target = resolved(name);
  const std::unique_ptr<Workspace> workspace = workspace_in(target.parent_path(), name);
  const fs::path temporary = workspace->temporary_for(target.filename());
  const int descriptor = create_temporary(temporary, target);
  if (descriptor < 0) fail_to_write(name, errno);
  // Without the flush, a power cut could leave the new name on an empty file. EINVAL says that there is no flushing.
  const int cause = write_all(descriptor, contents) && (fsync(descriptor) == 0 || errno == EINVAL) ? 0 : errno;
  if (close(descriptor) != 0 || cause != 0) fail_to_write(name, cause != 0 ? cause : errno);
  if (rename(temporary.c_str(), target.c_str()) != 0) fail_to_write(name, errno);
}

}  // namespace startile
