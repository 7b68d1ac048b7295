// Snapshots of simulations, from the files that the user names. Opening checks every header and length, and reads no
// cell.
#pragma once

#include <bit>
#include <filesystem>
#include <startile/tasks/fields.hpp>

namespace startile::formats {

struct RawLayout {
  Triple shape = {};  ///< With ghosts.
  fields::Precision precision = fields::Precision::float64;
  std::endian order = std::endian::little;
  Index offset = 0;
};

struct SnapshotOptions {
  std::optional<Triple> ghosts = {};
  bool x_comes_first = false;  ///< Of an array's indices.
  std::optional<RawLayout> raw = {};
  bool merge = false;
  std::string name = {};  ///< Stands in for the stem of a file that holds one field.
  Index memory_bytes = 0;
  std::optional<fields::System> system = {};  ///< For snapshots of the Pencil Code whose run does not state it.
};

struct StoredSnapshot {
  std::string source;
  std::optional<double> time = {};
  fields::Snapshot snapshot = {};
};

class Storage;

struct SnapshotFiles {
  std::vector<StoredSnapshot> snapshots;
  std::vector<std::filesystem::path> paths;  ///< Those that hold cells.
  std::vector<std::filesystem::path> notes;  ///< Text beside them, which has been read.
  std::vector<std::string> warnings;
  std::shared_ptr<Storage> storage;

  /// Of cells, by this process.
  [[nodiscard]] Index bytes_read() const;
  /// After the last read, and before a result is used.
  void check_reads() const;
};

SnapshotFiles open_snapshots(const std::vector<std::string>& inputs, const SnapshotOptions& options);

}  // namespace startile::formats
