// Puts a resampling together from its images, their products and a parameter file.
#pragma once

#include <startile/apps/sar/formats/input_files.hpp>

namespace startile::formats {

/// What a resampling reads besides its secondary. Each member is named after the flag that sets it.
struct ResamplingFiles {
  using Path = std::optional<std::filesystem::path>;

  Path params = {};
  Path meta = {};
  Index burst = 0;  ///< Counts from 1, and is 0 if none is given.
  Path reference = {};
  Path ref_meta = {};
  Index ref_burst = 0;  ///< Counts from 1, and is 0 for the value of `burst`.
  bool flatten = false;
  Path az_offsets = {};
  Path rg_offsets = {};
};

struct StoredResampling {
  sar::Resampling request;      ///< Its rasters, size and parameters are set.
  bool is_size_stated = false;  ///< False if no file gives the reference's size, so that the secondary's is taken.
};

/// Reads the files, and refuses any that disagree. `inputs` must have opened `image`, which is the secondary.
StoredResampling read_resampling(const RasterFile& image, const ResamplingFiles& files, SarInputFiles& inputs);

}  // namespace startile::formats
