// The files that one SAR job reads.
#pragma once

#include <startile/apps/formats/digests.hpp>
#include <startile/apps/sar/formats/rasters.hpp>

namespace startile::formats {

/// Opens a job's images, and records every file that the job is read from.
struct SarInputFiles {
  /// Opens an image. The first HDF5 product settles the frequency and the polarisation for the later ones.
  RasterFile open(const std::filesystem::path& path);
  /// Refuses a frequency or a polarisation that was asked for, if no input had that choice to make.
  void check_choice_was_used() const;
  /// Bounds the memory in which compressed inputs are unpacked, and counts it against the graph's for as long as the
  /// result lives. Collective.
  [[nodiscard]] std::shared_ptr<void> reserve_caches(Graph& graph) const;

  RasterChoice asked;
  RasterChoice choice = asked;
  std::vector<std::filesystem::path> settings = {};             ///< Headers and parameters, which have been read whole.
  std::vector<std::filesystem::path> data = {};                 ///< Files of pixels, which are read while the job runs.
  std::vector<std::function<Index(Index)>> memory_limits = {};  ///< Each image's `RasterFile::limit_memory`.
  Digests digests = {};            ///< The sizes, codings and RSLC metadata that were read.
  bool uses_frequency = false;     ///< True if an input was read at the frequency of `choice`.
  bool uses_polarisation = false;  ///< True if an input was read at the polarisation of `choice`.
};

}  // namespace startile::formats
