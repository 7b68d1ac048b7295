// Images of one band, in the formats that InSAR processors keep them in. docs/sar.md lists them.
#pragma once

#include <filesystem>
#include <startile/apps/formats/coding.hpp>
#include <startile/apps/sar/formats/map_grid.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::formats {

/// Chooses among the images of an HDF5 product.
struct RasterChoice {
  std::string frequency = {};     ///< "A" or "B". Empty stands for A.
  std::string polarisation = {};  ///< Empty for the first that is there.
};

struct RasterFile {
  sar::Raster raster;
  std::vector<std::filesystem::path> files = {};  ///< Every file that the image is read from, headers included.
  /// For a compressed image, before any read: bounds what its reader keeps, and returns the bytes that it will take.
  std::function<Index(Index)> limit_memory = {};
  /// The no-data values and scaling that the files declare. A raster from `open_raster` has applied them already.
  Coding coding = {};
  RasterChoice chosen = {};  ///< Which image of an HDF5 product it is. A part that does not apply is empty.
  std::string rslc = {};     ///< The path of the NISAR RSLC that holds the pixels, if one does.
  bool is_whole = true;      ///< False if a VRT has cropped, moved or combined the stored pixels.
  std::optional<MapGrid> grid = {};
};

/// `path` may also name a dataset in a file, or be any other name of GDAL's. The raster gives NaN for a real pixel that
/// is declared to have no data, and 0 for a complex one.
RasterFile open_raster(const std::filesystem::path& path, const RasterChoice& choice = {});

/// Refuses two geocoded images whose pixels do not lie at the same places.
void check_same_grid(const RasterFile& first, const RasterFile& second);

}  // namespace startile::formats
