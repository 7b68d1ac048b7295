// What a processor's own metadata says about an SLC.
#pragma once

#include <startile/apps/formats/sar/rasters.hpp>

namespace startile::formats {

struct Product {
  std::string name;
  Index lines = 0;
  Index samples = 0;
  sar::RangeGeometry geometry = {};
  sar::Parameters phases = {};  ///< Its Doppler and its carrier.
};

/// `burst` counts from 1, and may be 0 for a swath of one.
Product read_tops_burst(const std::filesystem::path& path, Index burst, std::string_view burst_flag);
Product read_rslc(const std::filesystem::path& path, const RasterChoice& choice, bool with_doppler);

}  // namespace startile::formats
