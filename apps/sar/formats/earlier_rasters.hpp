// Which files a flat raster and its three headers may replace.
#pragma once

#include <startile/runtime/output.hpp>

namespace startile::formats {

/// A raster is known by a header that StarTile wrote for it. One whose headers were all deleted is known by its length,
/// which must be `bytes`, and by being in no format that is read without a header.
Replaces earlier_raster(Index bytes);

/// A header must describe the raster whose name it extends. ISCE or GDAL may have rewritten it, and the raster may have
/// been deleted.
Replaces earlier_header();

}  // namespace startile::formats
