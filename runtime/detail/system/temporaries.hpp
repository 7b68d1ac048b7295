// What must not outlive a process that a signal or a failure ends. `remove_temporaries` takes it away.
#pragma once

#include <csignal>
#include <filesystem>

namespace startile::detail {

/// While a thread holds one, the process does not end in order. So nobody sees half a step: a file that is made but
/// not listed, or a job's files half renamed. Steps must be short, and may nest.
class WholeStep {
 public:
  WholeStep();
  WholeStep(const WholeStep&) = delete;
  WholeStep& operator=(const WholeStep&) = delete;
  ~WholeStep();

  /// For a handler, which must not wait: the thread that it interrupted may hold a lock that the step needs. True if a
  /// step is running, at whose end the signal is raised again.
  static bool defers(int signal_number) noexcept;

 private:
  sigset_t before_{};
};

/// Lists a file or folder for as long as it lives. It removes nothing itself.
class Temporary {
 public:
  /// A family also takes in the files beside it whose names go on with `_`. A folder that others
  /// share is removed only if it is empty.
  enum class Extent { itself, family, if_empty };
  explicit Temporary(const std::filesystem::path& path, Extent extent = Extent::itself);
  Temporary(const Temporary&) = delete;
  Temporary& operator=(const Temporary&) = delete;
  ~Temporary();

  /// It is safe in a signal handler, and follows no link.
  void remove() const noexcept;
  static void remove_all() noexcept;

 private:
  Extent extent_;
  std::string path_;
  std::string folder_;
  std::string family_;  // The start of its relatives' names.
  Temporary* previous_ = nullptr;
  Temporary* next_ = nullptr;
};

}  // namespace startile::detail
