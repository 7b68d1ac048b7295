// Images of one band, in the formats that InSAR processors keep them in. docs/sar.md lists them.
#pragma once

#include <filesystem>
#include <startile/tasks/sar.hpp>

namespace startile::formats {

struct RasterChoice {
  std::string frequency = "A";    ///< This and the next choose within an RSLC.
  std::string polarisation = {};  ///< Empty for the first that is there.
};

struct RasterFile {
  sar::Raster raster;
  std::vector<std::filesystem::path> files = {};  ///< All that it is read from.
  /// For a compressed image, before any read: bounds what its reader keeps, and returns the bytes that it will take.
  std::function<Index(Index)> limit_memory = {};
  std::string polarisation = {};  ///< Empty unless it is an RSLC.
  std::vector<std::string> warnings = {};
};

RasterFile open_raster(const std::filesystem::path& path, const RasterChoice& choice = {});

}  // namespace startile::formats
