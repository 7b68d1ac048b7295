#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <map>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/workspace.hpp>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

namespace startile::detail {

namespace fs = std::filesystem;

namespace {

/// A `renaming` file that shows no sign of life for this long was left by a killed run.
constexpr double renaming_patience_seconds = 10;

[[noreturn]] void throw_errno() { throw std::system_error(errno, std::generic_category()); }

void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(2)); }

/// Anyone who may enter the hidden folder may read the file, and so examine its lock.
int create_empty(const fs::path& path) {
  const int descriptor = above_standard_streams(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (descriptor >= 0) fchmod(descriptor, 0644);
  return descriptor;
}

/// Makes the hidden folder unless it is there. On failure it returns false, and `errno` has the cause.
bool make_hidden(const fs::path& folder, const fs::path& hidden, bool is_private) {
  const bool is_new = mkdir(hidden.c_str(), is_private ? 0700 : 0777) == 0;
  if (!is_new && errno != EEXIST) throw_errno();
  const int descriptor = open(hidden.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (descriptor < 0) return false;
  if (is_new && !is_private) copy_access(folder, descriptor);
  struct stat status {};
  const bool is_safe = !is_private || is_new || (fstat(descriptor, &status) == 0 && status.st_uid == geteuid());
  close(descriptor);
  errno = EACCES;
  return is_safe;
}

}  // namespace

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

Workspace::Workspace(const fs::path& folder) : owner_(new_owner_name()) {
  try {
    enter(folder);
    survey(lock_owner_file(owner_descriptor_, hidden_ / owner_));
  } catch (...) {
    leave();
    throw;
  }
}

Workspace::~Workspace() { leave(); }

void Workspace::enter(const fs::path& folder) {
  struct stat status {};
  if (stat(folder.c_str(), &status) != 0) throw_errno();
  // In a sticky folder, such as /tmp, users may not replace each other's files. So each has a hidden folder alone.
  const bool is_private = (status.st_mode & S_ISVTX) != 0;
  hidden_ = folder / (is_private ? fmt::format(".startile-work-{}.tmp", geteuid()) : ".startile-work.tmp");
  listed_hidden_.emplace(hidden_, Temporary::Extent::if_empty);
  listed_own_.emplace(hidden_ / owner_, Temporary::Extent::family);
  // Another run may remove the hidden folder as it leaves, or may have made it and not yet opened it to other users.
  for (int tries = 1;; ++tries, pause_briefly()) {
    const WholeStep step;
    if (make_hidden(folder, hidden_, is_private)) owner_descriptor_ = create_empty(hidden_ / owner_);
    if (owner_descriptor_ >= 0) return;
    if (tries == 200 || (errno != ENOENT && errno != ESTALE && errno != EACCES)) throw_errno();
  }
}

void Workspace::survey(LockReach own_reach) {
  std::map<std::string, std::vector<std::string>> hashes_by_owner;
  std::error_code error;
  for (fs::directory_iterator at(hidden_, error), end; !error && at != end; at.increment(error)) {
    const std::string name = at->path().filename();
    const std::size_t mark = name.find('_');
    if (name.starts_with(owner_) || name == "renaming") continue;
    std::vector<std::string>& hashes = hashes_by_owner[name.substr(0, mark)];
    if (mark != std::string::npos) hashes.push_back(name.substr(mark + 1));
  }
  for (const auto& [owner, hashes] : hashes_by_owner) {
    const Liveness liveness = liveness_of(hidden_ / owner, own_reach);
    if (liveness == Liveness::running) claimed_hashes_.insert(hashes.begin(), hashes.end());
    if (liveness == Liveness::ended) Temporary(hidden_ / owner, Temporary::Extent::family).remove();
  }
}

void Workspace::leave() {
  const WholeStep step;
  // NFS keeps a file that is removed while it is open, and the hidden folder would then stay.
  for (const int descriptor : {renaming_descriptor_, owner_descriptor_}) {
    if (descriptor >= 0) close(descriptor);
  }
  for (std::optional<Temporary>* listed : {&listed_renaming_, &listed_own_, &listed_hidden_}) {
    if (*listed) (*listed)->remove();
    listed->reset();
  }
}

fs::path Workspace::temporary_for(const std::string& name) const {
  return hidden_ / fmt::format("{}_{}", owner_, fingerprint(name));
}

bool Workspace::is_claimed(const std::string& name) const { return claimed_hashes_.contains(fingerprint(name)); }

void Workspace::begin_renaming() {
  const fs::path path = hidden_ / "renaming";
  fs::file_time_type last_touched;
  for (double last_sign = now();; pause_briefly()) {
    {
      const WholeStep step;
      renaming_descriptor_ = create_empty(path);
      if (renaming_descriptor_ < 0 && errno != EEXIST) throw_errno();
      if (renaming_descriptor_ >= 0) {
        listed_renaming_.emplace(path);
        lock_owner_file(renaming_descriptor_, path);
        return;
      }
    }
    std::error_code ignored;
    const fs::file_time_type touched = fs::last_write_time(path, ignored);
    if (std::exchange(last_touched, touched) != touched || is_locked(path)) last_sign = now();
    if (now() - last_sign > renaming_patience_seconds && unlink(path.c_str()) != 0 && errno != ENOENT) throw_errno();
  }
}

void Workspace::continue_renaming() const { futimens(renaming_descriptor_, nullptr); }

}  // namespace startile::detail
