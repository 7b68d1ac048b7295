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
  /// Returns true if an optional file of settings is present. Either way the file is listed in `files.notes`, since its
  /// absence shapes the result too.
  [[nodiscard]] bool look_for(const std::filesystem::path& path) const;
  /// Refuses ghost layers in the options that are not the file's own.
  void check_ghosts(const Triple& own, const std::string& source) const;
};

/// Returns the size of a shape without its ghosts. Refuses a shape that is too large, or that has no interior.
Triple interior_of(const Triple& shape, const Triple& ghosts, const std::string& source, bool ghosts_are_given);
/// Refuses a file of any other length. `why` names what states the length.
void check_length(const BinaryFile& file, Index bytes, const std::string& why);

/// Returns the value of a word that is all digits, and nothing for any other word.
std::optional<Index> whole_number(std::string_view word);

/// The shape and strides along x, y and z of an array's three indices.
struct ArrayAxes {
  Triple shape;
  Triple strides;

  ArrayAxes(std::span<const Index> sides, std::span<const Index> steps, bool x_comes_first);
};

StoredSnapshot open_raw(const Reading& reading, const std::filesystem::path& path, const RawLayout& raw);
StoredSnapshot open_npy(const Reading& reading, const std::filesystem::path& path);
/// Opens one dataset, or all 3-D datasets if `dataset` is empty.
StoredSnapshot open_hdf5_snapshot(const Reading& reading, const std::filesystem::path& path,
                                  const std::string& dataset);

}  // namespace startile::formats
