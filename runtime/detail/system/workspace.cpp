#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <map>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/detail/system/file_writing.hpp>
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

Workspace::Workspace(const fs::path& folder) : owner_(new_owner_name()) {
  try {
    // In a sticky folder, such as /tmp, users may not replace each other's files. So each has a hidden folder alone.
    // So does a user who may write to the folder, but not to the hidden folder that another user made in it.
    struct stat status {};
    const bool is_sticky = stat(folder.c_str(), &status) == 0 && (status.st_mode & S_ISVTX) != 0;
    if ((is_sticky || !enter(folder, false)) && !enter(folder, true))
      throw std::system_error(EACCES, std::generic_category());
    survey(lock_owner_file(owner_descriptor_, hidden_ / owner_));
  } catch (...) {
    leave();
    throw;
  }
}

Workspace::~Workspace() { leave(); }

bool Workspace::enter(const fs::path& folder, bool is_private) {
  hidden_ = folder / (is_private ? fmt::format(".startile-work-{}.tmp", geteuid()) : ".startile-work.tmp");
  listed_hidden_.emplace(hidden_, Temporary::Extent::if_empty);
  listed_own_.emplace(hidden_ / owner_, Temporary::Extent::family);
  // Another run may remove the hidden folder as it leaves, or may have made it and not yet opened it to other users.
  for (int tries = 1;; ++tries, pause_briefly()) {
    const WholeStep step;
    if (make_hidden(folder, hidden_, is_private)) owner_descriptor_ = create_empty(hidden_ / owner_);
    if (owner_descriptor_ >= 0) return true;
    if (tries == 200 && errno == EACCES) return false;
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

std::unique_ptr<Workspace> workspace_in(const fs::path& folder, const fs::path& name) {
  try {
    return std::make_unique<Workspace>(folder);
  } catch (const std::system_error& error) {
    fail_to_write(name, error.code().value());
  }
}

}  // namespace startile::detail
