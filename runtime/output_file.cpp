// Opens, sizes and writes one output under its temporary name.
#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <startile/runtime/detail/system/file_map.hpp>
#include <startile/runtime/detail/system/file_writing.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>
#include <utility>

namespace startile {

namespace fs = std::filesystem;
using detail::FileMap;
using detail::Temporary;

namespace {

/// The inode and the time of the last change. The inode is 0 for a file that is absent.
std::pair<std::uint64_t, fs::file_time_type> version_of(const fs::path& file) {
  struct stat status {};
  std::error_code ignored;
  return {stat(file.c_str(), &status) == 0 ? status.st_ino : 0, fs::last_write_time(file, ignored)};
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

/// The file's own descriptor, or if it has spared that, a descriptor for one access.
class OutputFile::Opened {
 public:
  explicit Opened(const OutputFile& file)
      : file_(file),
        is_brief_(file.descriptor_ < 0 && !file.temporary_.empty()),
        descriptor_(is_brief_ ? file.open_again() : file.descriptor_) {}
  Opened(const Opened&) = delete;
  Opened& operator=(const Opened&) = delete;
  ~Opened() {
    if (is_brief_) ::close(descriptor_);
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }
  /// Call this after writing, since NFS reports a full disk as a file is closed.
  void finish() {
    if (std::exchange(is_brief_, false) && ::close(descriptor_) != 0) file_.fail();
  }

 private:
  const OutputFile& file_;
  bool is_brief_;
  int descriptor_;
};

OutputFile::OutputFile(fs::path name) : name_(std::move(name)) {}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
  if (listed_) listed_->remove();
}

void OutputFile::fail(int cause) const { detail::fail_to_write(name_, cause); }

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

void OutputFile::note_earlier_file() { replaced_ = version_of(target_); }

void OutputFile::create(const fs::path& temporary) {
  temporary_ = temporary;
  descriptor_ = detail::create_temporary(temporary_, target_);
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

void OutputFile::spare_descriptor() {
  // A new descriptor has the lowest free number, so its number tells how many are in use.
  constexpr rlim_t most_kept = 1 << 14;  // A kept file may be mapped too, and Linux allows 65530 maps.
  rlimit limit{};
  if (temporary_.empty() || descriptor_ < 0 || getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  if (static_cast<rlim_t>(descriptor_) > std::min(limit.rlim_cur / 4, most_kept)) close();
}

int OutputFile::open_again() const {
  const int descriptor = detail::above_standard_streams(open(temporary_.c_str(), O_RDWR | O_CLOEXEC));
  if (descriptor < 0) fail();
  lseek(descriptor, 0, SEEK_END);
  return descriptor;
}

void OutputFile::withdraw() {
  is_withdrawn_ = true;
  close();
  if (!temporary_.empty()) unlink(temporary_.c_str());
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
  Opened opened(*this);
  while (done < bytes && !is_pretended_) {
    const ssize_t step = pwrite(opened.descriptor(), from + done, bytes - done, offset + done);
    if (step < 0 && errno != EINTR) fail();
    if (step > 0) done += step;
  }
  opened.finish();
}

void OutputFile::read_at(Index offset, void* data, Index bytes) const {
  const Opened opened(*this);
  for (Index done = 0; done < bytes;) {
    const ssize_t step = pread(opened.descriptor(), static_cast<char*>(data) + done, bytes - done, offset + done);
    if (step == 0 || (step < 0 && errno != EINTR)) throw MachineError("cannot read back " + name_.string());
    if (step > 0) done += step;
  }
}

void OutputFile::append(std::string_view text) {
  if (is_pretended_ || stream_failure_ != 0) return;
  Opened opened(*this);
  if (detail::write_all(opened.descriptor(), text)) return opened.finish();
  if (!temporary_.empty()) fail();
  stream_failure_ = errno;  // A reader that leaves early must not cost the job its files.
}

}  // namespace startile
