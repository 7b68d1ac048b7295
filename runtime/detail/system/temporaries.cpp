#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <startile/runtime/detail/system/temporaries.hpp>
#include <startile/runtime/output.hpp>
#include <utility>

namespace startile::detail {

namespace {

// A signal handler walks this list. The lock's holder blocks signals, so a handler can only wait for another thread.
Temporary* first = nullptr;
std::atomic<pid_t> holder = 0;
int depth = 0;
std::atomic<int> deferred = 0;
std::atomic<bool> is_ending = false;

void block_signals(sigset_t* before) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, before);
}

void take_lock() {
  for (pid_t none = 0; !holder.compare_exchange_weak(none, gettid()); none = 0) sched_yield();
}

void remove_tree(int parent, const char* name) noexcept;

void remove_within(int parent, const char* name, std::string_view start) noexcept {
  const int folder = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (folder < 0) return;
  alignas(dirent64) std::array<char, 2048> entries{};
  for (ssize_t bytes = 0; (bytes = getdents64(folder, entries.data(), entries.size())) > 0;) {
    for (ssize_t at = 0; at < bytes;) {
      const auto* entry = reinterpret_cast<const dirent64*>(&entries[at]);
      at += entry->d_reclen;
      const std::string_view own = entry->d_name;
      if (own != "." && own != ".." && own.starts_with(start)) remove_tree(folder, entry->d_name);
    }
  }
  close(folder);
}

void remove_tree(int parent, const char* name) noexcept {
  if (unlinkat(parent, name, 0) == 0) return;
  remove_within(parent, name, "");
  unlinkat(parent, name, AT_REMOVEDIR);
}

}  // namespace

WholeStep::WholeStep() {
  block_signals(&before_);
  if (holder != gettid()) {
    while (is_ending) pause();  // Steps in quick succession would keep the lock from the thread that is ending.
    take_lock();
  }
  ++depth;
}

WholeStep::~WholeStep() {
  const bool is_last = --depth == 0;
  if (is_last) holder = 0;
  pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  if (const int number = is_last ? deferred.exchange(0) : 0; number != 0) raise(number);
}

bool WholeStep::defers(int signal_number) noexcept {
  deferred = signal_number;
  return holder != 0 && !is_ending;
}

Temporary::Temporary(const std::filesystem::path& path, Extent extent)
    : extent_(extent),
      path_(path),
      folder_(path.parent_path()),
      family_(extent == Extent::family ? path.filename() += "_" : "") {
  const WholeStep step;
  next_ = std::exchange(first, this);
  if (next_ != nullptr) next_->previous_ = this;
}

Temporary::~Temporary() {
  const WholeStep step;
  (previous_ != nullptr ? previous_->next_ : first) = next_;
  if (next_ != nullptr) next_->previous_ = previous_;
}

void Temporary::remove() const noexcept {
  if (extent_ == Extent::family) remove_within(AT_FDCWD, folder_.c_str(), family_);
  if (extent_ == Extent::if_empty) {
    rmdir(path_.c_str());
  } else {
    remove_tree(AT_FDCWD, path_.c_str());
  }
}

void Temporary::remove_all() noexcept {
  static std::atomic<bool> are_removed = false;
  block_signals(nullptr);
  if (is_ending.exchange(true)) {
    while (!are_removed) sched_yield();
    return;
  }
  // The lock stays taken, so that no thread makes or renames a file in the moment before the exit. A thread that
  // aborts within a step has it already.
  if (holder != gettid()) take_lock();
  for (const Temporary* each = first; each != nullptr; each = each->next_) each->remove();
  are_removed = true;
}

}  // namespace startile::detail

void startile::remove_temporaries() noexcept { detail::Temporary::remove_all(); }
