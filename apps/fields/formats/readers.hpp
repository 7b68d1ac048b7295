// What the readers of each format of snapshot share.
#pragma once

#include <map>
#include <set>
#include <span>
#include <startile/apps/fields/formats/storage.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

inline constexpr Index max_fields = 4096;
inline constexpr Index max_blocks = 1 << 20;
inline constexpr Index max_note_bytes = 64 << 20;

struct Reading {
  const SnapshotOptions& options;
  SnapshotFiles& files;

  void warn(const std::string& warning) const;
  /// Refuses a `--ghost` that is not the file's own.
  void check_ghosts(const Triple& own, const std::string& source) const;
};

/// The size within these ghosts. It refuses a shape that is too large, or that has no interior.
Triple interior_of(const Triple& shape, const Triple& ghosts, const std::string& source, bool ghosts_are_given);
/// Refuses a file of any other length. `why` says whence that comes.
void check_length(const BinaryFile& file, Index bytes, const std::string& why);

/// Of a word that is all digits.
std::optional<Index> whole_number(std::string_view word);

/// The shape and strides along x, y and z of an array's three indices.
struct ArrayAxes {
  Triple shape;
  Triple strides;

  ArrayAxes(std::span<const Index> sides, std::span<const Index> steps, bool x_comes_first);
};

StoredSnapshot open_raw(const Reading& reading, const std::filesystem::path& path, const RawLayout& raw);
StoredSnapshot open_npy(const Reading& reading, const std::filesystem::path& path);
/// `dataset` is empty for all.
StoredSnapshot open_hdf5_snapshot(const Reading& reading, const std::filesystem::path& path,
                                  const std::string& dataset);

}  // namespace startile::formats
