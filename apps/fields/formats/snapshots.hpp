// Snapshots of simulations, from the files that the user names. Opening checks every header and length, and reads no
// cell.
#pragma once

#include <bit>
#include <filesystem>
#include <startile/apps/formats/digests.hpp>
#include <startile/tasks/fields/snapshot.hpp>

namespace startile::formats {

struct RawLayout {
  Triple shape = {};  ///< The number of cells along x, y and z, with ghosts.
  fields::Precision precision = fields::Precision::float64;
  std::endian order = std::endian::little;
  Index offset = 0;
};

struct SnapshotOptions {
  std::optional<Triple> ghosts = {};
  bool x_comes_first = false;  ///< True if an array's indices are [x, y, z], and not [z, y, x].
  std::optional<RawLayout> raw = {};
  bool merge = false;
  std::string name = {};   ///< Stands in for the stem of a file that holds one field.
  Index memory_bytes = 0;  ///< The job's memory, of which unpacking HDF5 chunks may take half.
  bool may_map = true;  ///< False in a process with no handler of SIGBUS, which a mapped file that shrinks would end.
  std::optional<fields::System> system = {};  ///< For snapshots of the Pencil Code whose run does not state it.
};

struct StoredSnapshot {
  std::string source;
  std::optional<double> time = {};
  fields::Snapshot snapshot = {};
  std::vector<std::filesystem::path> paths = {};  ///< The files that hold the snapshot's cells.
};

class Storage;

struct SnapshotFiles {
  std::vector<StoredSnapshot> snapshots;
  /// The files of settings and geometry that were read, such as dim.dat and param.nml, and those that would have been
  /// read if they were there. A file may be listed more than once.
  std::vector<std::filesystem::path> notes;
  std::vector<std::string> warnings;
  std::shared_ptr<Storage> storage;
  Digests digests = {};  ///< The times, grids and attributes that were read from the files of cells.

  /// Returns the bytes of cells that this process has read.
  [[nodiscard]] Index bytes_read() const;
  /// Throws MachineError if a part of a mapped file was lost. Call it after the last read, before using a result.
  void check_reads() const;
};

/// Returns the snapshots that these files and folders hold, in order of time if all have a time. Throws InputError.
SnapshotFiles open_snapshots(const std::vector<std::string>& inputs, const SnapshotOptions& options);

}  // namespace startile::formats
