// Images of one band, in the formats that InSAR processors keep them in. docs/sar.md lists them.
#pragma once

#include <filesystem>
#include <startile/tasks/sar.hpp>

namespace startile::formats {

struct RasterChoice {
  std::string frequency = "A";    ///< This and the next choose within an RSLC.
  std::string polarisation = {};  ///< Empty for the first that is there.
  Index cache_bytes = 64 << 20;   ///< The most that a reader may keep of a compressed image.
};

struct RasterFile {
  sar::Raster raster;
  std::vector<std::filesystem::path> files = {};  ///< All that it is read from.
  Index cache_bytes = 0;
  bool is_rslc = false;
};

RasterFile open_raster(const std::filesystem::path& path, const RasterChoice& choice = {});

}  // namespace startile::formats
