// The files of a casacore table, around a change to it. It keeps to C++17, as casacore must.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <set>

namespace startile::formats {

namespace fs = std::filesystem;

inline std::set<fs::path> files_in(const fs::path& folder) {
  std::error_code ignored;
  return {fs::directory_iterator(folder, ignored), fs::directory_iterator()};
}

/// A table's list of files and its description, to go back to if a change fails.
class SavedTable {
 public:
  /// `lock` is table.lock, which is kept open since closing it would give up the lock.
  SavedTable(fs::path folder, std::fstream& lock)
      : folder_(std::move(folder)),
        files_(files_in(folder_)),
        lock_(lock),
        description_(contents_of(std::fstream(folder_ / "table.dat"))),
        counters_(contents_of(lock)) {}

  void restore() const {
    std::error_code ignored;
    for (const fs::path& file : files_in(folder_)) {
      if (files_.count(file) == 0) fs::remove(file, ignored);
    }
    std::fstream description(folder_ / "table.dat");
    put_back("table.dat", description, description_);
    put_back("table.lock", lock_, counters_);
  }

 private:
  static std::string contents_of(const std::fstream& file) {
    file.rdbuf()->pubseekpos(0);
    return {std::istreambuf_iterator<char>(file.rdbuf()), {}};
  }

  /// In place, so it needs no new room.
  void put_back(const char* name, std::fstream& file, const std::string& contents) const {
    if (contents_of(file) == contents) return;
    file.seekp(0) << contents << std::flush;
    std::error_code ignored;
    fs::resize_file(folder_ / name, contents.size(), ignored);
  }

  fs::path folder_;
  std::set<fs::path> files_;
  std::fstream& lock_;
  std::string description_;
  std::string counters_;
};

/// The mode, owner and group of a table's table.dat. casacore gives the files that it makes those of the process.
class TableAccess {
 public:
  explicit TableAccess(const fs::path& folder)
      : description_(folder / "table.dat"), is_known_(stat(description_.c_str(), &status_) == 0) {}

  /// Only root may keep the owner, and only a member of the group may keep the group.
  void give_to(const fs::path& file) const {
    if (!is_known_) return;
    [[maybe_unused]] const bool is_kept = chown(file.c_str(), status_.st_uid, status_.st_gid) == 0 ||
                                          chown(file.c_str(), static_cast<uid_t>(-1), status_.st_gid) == 0;
    chmod(file.c_str(), status_.st_mode & 0777);
  }
  void restore() const { give_to(description_); }

 private:
  fs::path description_;
  struct stat status_ = {};
  bool is_known_;
};

}  // namespace startile::formats
