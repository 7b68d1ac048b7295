#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/output.hpp>
#include <thread>

namespace startile::detail {

namespace fs = std::filesystem;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::optional<long> environment_number(const char* name) {
  const std::string text = environment(name);
  char* end = nullptr;
  const long value = std::strtol(text.c_str(), &end, 10);
  if (text.empty() || *end != '\0') return std::nullopt;
  return value;
}

ScopedEnvironment::~ScopedEnvironment() {
  for (auto entry = saved_.rbegin(); entry != saved_.rend(); ++entry) {
    if (entry->second) {
      setenv(entry->first, entry->second->c_str(), 1);
    } else {
      unsetenv(entry->first);
    }
  }
}

void ScopedEnvironment::set(const char* name, const std::string& value) {
  const char* old = std::getenv(name);
  saved_.emplace_back(name, old != nullptr ? std::optional<std::string>(old) : std::nullopt);
  setenv(name, value.c_str(), 1);
}

void ScopedEnvironment::unset(const char* name) {
  set(name, "");
  unsetenv(name);
}

void ScopedEnvironment::suggest(const char* name, const std::string& value) {
  if (std::getenv(name) == nullptr) set(name, value);
}

fs::path user_cache() {
  if (const fs::path base = environment("XDG_CACHE_HOME"); !base.empty()) return base / "startile";
  if (const fs::path home = environment("HOME"); !home.empty()) return home / ".cache" / "startile";
  return {};
}

fs::path cache_folder(const fs::path& name, const std::function<bool(const fs::path&)>& suits) {
  std::error_code error;
  const auto usable = [&](const fs::path& base) {
    fs::create_directories(base / name, error);
    return !error && access((base / name).c_str(), W_OK | X_OK) == 0 && (!suits || suits(base / name));
  };
  if (const fs::path base = user_cache(); !base.empty() && usable(base)) return base / name;

  // Anyone can make a folder of this name, and we load programs from it: it must be ours alone.
  const fs::path base = fs::temp_directory_path(error) / fmt::format("startile-{}", geteuid());
  if (error) return {};
  mkdir(base.c_str(), S_IRWXU);
  struct stat status {};
  const bool ours = lstat(base.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
                    (status.st_mode & (S_IWGRP | S_IWOTH)) == 0;
  return ours && usable(base) ? base / name : fs::path();
}

std::optional<std::string> file_contents(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) return std::nullopt;
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

std::string fingerprint(std::string_view text) {
  std::uint64_t hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char c : text) hash = (hash ^ static_cast<unsigned char>(c)) * 0x100000001b3;
  return fmt::format("{:016x}", hash);
}

Memo::Memo(const std::filesystem::path& name) : path_(cache_folder(name.parent_path())) {
  if (!path_.empty()) path_ /= name.filename();
}

// The file is the text's fingerprint, and then the text.
std::string Memo::read() const {
  const std::string contents = file_contents(path_).value_or("");
  const std::string text = contents.substr(std::min(contents.size(), fingerprint("").size()));
  return contents.starts_with(fingerprint(text)) ? text : "";
}

void Memo::write(const std::string& text) const {
  try {
    if (!path_.empty()) replace_file(path_, fingerprint(text) + text);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // The next run makes it again.
  }
}

FileLock::FileLock(const fs::path& path, Mode mode, double patience_seconds)
    : descriptor_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  const double deadline = now() + patience_seconds;
  while (descriptor_ >= 0) {
    held_ = flock(descriptor_, (mode == Mode::shared ? LOCK_SH : LOCK_EX) | LOCK_NB) == 0;
    is_taken_ = !held_ && errno == EWOULDBLOCK;
    if (!is_taken_ || now() > deadline) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

FileLock::~FileLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace startile::detail
