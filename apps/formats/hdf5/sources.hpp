// The files that a dataset's values lie in. HDF5 reads zeros for one that is missing or short, or that it cannot open.
#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <startile/apps/formats/coding.hpp>
#include <startile/apps/formats/hdf5/library.hpp>

namespace startile::formats {

std::filesystem::path file_of(hid_t object);

class Sources {
 public:
  /// Refuses a dataset with a missing or short source.
  Sources(hid_t dataset, std::string name);

  [[nodiscard]] const std::set<std::filesystem::path>& files() const { return files_; }
  /// Returns what the dataset's attributes declare. A virtual dataset also takes what its sources declare.
  [[nodiscard]] const Coding& coding() const { return coding_; }
  /// Whether HDF5 may leave a reader's memory as it was, for values that were never written.
  [[nodiscard]] bool may_skip_values() const { return may_skip_values_; }
  /// Call it after each read. HDF5 opens a virtual source only when it needs it, and then keeps it open.
  void check_still_open() const;

 private:
  /// `add` and `add_virtual` return the coding of the values that they add.
  Coding add(hid_t dataset, int depth);
  Coding add_virtual(hid_t dataset, hid_t layout, int depth);
  void add_external(hid_t dataset, hid_t layout);
  /// Returns the source's coding, or nothing for one that is absent and need not be there.
  std::optional<Coding> add_source(const std::filesystem::path& own, const std::string& file, const std::string& path,
                                   bool is_needed, int depth);

  std::string name_;
  std::set<std::filesystem::path> files_;
  std::set<std::filesystem::path> opened_late_;
  bool may_skip_values_ = false;
  Coding coding_;
};

}  // namespace startile::formats
