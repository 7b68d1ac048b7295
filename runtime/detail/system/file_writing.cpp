#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <startile/runtime/detail/system/file_writing.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace fs = std::filesystem;

void fail_to_write(const fs::path& name, int cause) {
  errno = cause;
  check_open_files(name);
  const std::string message = fmt::format("cannot write {}: {}", name.string(), std::strerror(cause));
  for (const int users_fault : {ENOENT, ENOTDIR, EACCES, EPERM, EISDIR, EROFS, ENAMETOOLONG, ELOOP, ESPIPE}) {
    if (cause == users_fault) throw InputError(message);
  }
  throw MachineError(message);
}

int above_standard_streams(int descriptor) {
  if (descriptor < 0 || descriptor > STDERR_FILENO) return descriptor;
  const int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  close(descriptor);
  return moved;
}

void copy_access(const fs::path& model, int descriptor) {
  struct stat status {};
  if (stat(model.c_str(), &status) != 0) return;
  // Only root may keep the owner, and only a member of the group may keep the group.
  const bool has_group = fchown(descriptor, status.st_uid, status.st_gid) == 0 ||
                         fchown(descriptor, static_cast<uid_t>(-1), status.st_gid) == 0;
  constexpr auto list_key = "system.posix_acl_access";
  std::string list(1 << 12, '\0');
  const ssize_t bytes = getxattr(model.c_str(), list_key, list.data(), list.size());
  bytes > 0 ? fsetxattr(descriptor, list_key, list.data(), bytes, 0) : fremovexattr(descriptor, list_key);
  mode_t mode = status.st_mode & (S_ISDIR(status.st_mode) ? S_ISGID | 0777 : 0777);
  // The writer's own group must not gain what another group had.
  if (!has_group) mode = (mode & (S_IRWXU | S_IRWXO)) | (mode & S_IRWXO) << 3;
  if (S_ISDIR(status.st_mode)) mode |= S_IRWXU;
  fchmod(descriptor, mode);
}

int create_temporary(const fs::path& temporary, const fs::path& target) {
  const bool replaces = access(target.c_str(), F_OK) == 0;
  if (replaces && access(target.c_str(), W_OK) != 0) return -1;
  const WholeStep step;
  const int descriptor =
      above_standard_streams(open(temporary.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, replaces ? 0600 : 0666));
  if (descriptor >= 0 && replaces) copy_access(target, descriptor);
  return descriptor;
}

bool write_all(int descriptor, std::string_view text) {
  while (!text.empty()) {
    const ssize_t step = write(descriptor, text.data(), text.size());
    if (step < 0 && errno != EINTR) return false;
    if (step > 0) text.remove_prefix(step);
  }
  return true;
}

}  // namespace startile::detail
