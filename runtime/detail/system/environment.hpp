// The process's surroundings: environment variables, cache folders, file locks and the clock.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace startile::detail {

/// Seconds on a steady clock.
double now();

/// Empty if unset.
std::string environment(const char* name);
std::optional<long> environment_number(const char* name);

/// Sets variables for a library that reads them as it starts, and restores them afterwards.
class ScopedEnvironment {
 public:
  ScopedEnvironment() = default;
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;
  ~ScopedEnvironment();

  void set(const char* name, const std::string& value);
  void unset(const char* name);
  /// Leaves the user's own value in force.
  void suggest(const char* name, const std::string& value);

 private:
  std::vector<std::pair<const char*, std::optional<std::string>>> saved_;
};

/// `$XDG_CACHE_HOME/startile` or `~/.cache/startile`; empty with neither.
std::filesystem::path user_cache();

/// A writable folder of this name in the user's cache, or failing that in the temporary folder; else empty.
std::filesystem::path cache_folder(const std::filesystem::path& name,
                                   const std::function<bool(const std::filesystem::path&)>& suits = {});

/// The whole file, or nothing if it cannot be read.
std::optional<std::string> file_contents(const std::filesystem::path& path);

/// A short name for a text, the same in every process.
std::string fingerprint(std::string_view text);

/// A text in the user's cache that only saves time. If it is missing or damaged it reads as empty.
class Memo {
 public:
  explicit Memo(const std::filesystem::path& name);
  [[nodiscard]] std::string read() const;
  void write(const std::string& text) const;

 private:
  std::filesystem::path path_;
};

/// An advisory lock, held until destruction.
class FileLock {
 public:
  enum class Mode { shared, exclusive };
  FileLock(const std::filesystem::path& path, Mode mode, double patience_seconds);
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;
  ~FileLock();

  /// False where the file system has no locks, or another process kept it too long.
  [[nodiscard]] bool held() const { return held_; }
  /// The second of those.
  [[nodiscard]] bool is_taken() const { return is_taken_; }

 private:
  int descriptor_;
  bool held_ = false;
  bool is_taken_ = false;
};

}  // namespace startile::detail
