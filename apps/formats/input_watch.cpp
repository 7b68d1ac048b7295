#include <fcntl.h>
#include <sys/stat.h>

#include <startile/apps/formats/input_watch.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

// A killed run leaves the files of its new column in a table. The next run removes them, and makes shorter files with
// the same names. Either of these two functions tells that from a truncation.

/// casacore writes the header table.fN of the tiles table.fN_TSMk only when it saves the table.
bool holds_unsaved_tiles(const fs::path& file) {
  const std::string name = file.filename();
  const std::size_t end = name.find("_TSM");
  if (end == std::string::npos) return false;
  std::error_code absent;
  return fs::is_empty(file.parent_path() / name.substr(0, end), absent) || absent;
}

/// False where the file system does not record when a file was made.
bool was_made_after(const fs::path& file, fs::file_time_type time) {
  struct statx status {};
  if (statx(AT_FDCWD, file.c_str(), 0, STATX_BTIME, &status) != 0 || (status.stx_mask & STATX_BTIME) == 0) return false;
  return std::chrono::file_clock::to_sys(time).time_since_epoch() <
         std::chrono::seconds(status.stx_btime.tv_sec) + std::chrono::nanoseconds(status.stx_btime.tv_nsec);
}

}  // namespace

std::optional<InputWatch::State> InputWatch::state_of(const fs::path& path) {
  std::error_code no_size;
  std::error_code no_time;
  const State state{fs::file_size(path, no_size), fs::last_write_time(path, no_time)};
  return no_size || no_time ? std::nullopt : std::optional(state);
}

void InputWatch::add(const fs::path& path) {
  if (const auto state = state_of(path)) return files_.push_back({path, *state, false});
  std::error_code error;
  const bool is_table = fs::exists(path / "table.dat", error);
  for (fs::directory_iterator at(path, error), end; !error && at != end; at.increment(error)) {
    // casacore writes these anew at will, and has read them whole.
    const fs::path name = at->path().filename();
    if (name == "table.lock" || name == "table.dat" || name == "table.info") continue;
    if (is_table && holds_unsaved_tiles(at->path())) continue;
    if (!is_table && name.extension() != ".bin") continue;
    if (const auto state = state_of(at->path())) files_.push_back({at->path(), *state, is_table});
  }
}

void InputWatch::check() const {
  for (const auto& [path, before, may_be_written] : files_) {
    const State now = state_of(path).value_or(before);
    if (may_be_written && now.written != before.written && was_made_after(path, before.written)) continue;
    if (now.bytes < before.bytes) throw InputError(path.string() + " was truncated while it was read");
    if (!may_be_written && (now.bytes != before.bytes || now.written != before.written))
      throw InputError(path.string() + " changed while it was read: run again once it is complete");
  }
}

}  // namespace startile::formats
