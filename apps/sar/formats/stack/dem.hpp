// Height models and geoids, which GDAL reads.
#pragma once

#include <startile/apps/sar/formats/products.hpp>

namespace startile::formats {

/// Opens a DEM, and makes its heights ellipsoidal. `geoid` is a raster of the geoid's heights, the word `none`, or
/// empty. Refuses a DEM whose datum neither it nor `geoid` tells, and one whose datum `geoid` contradicts.
sar::Dem open_dem(const std::string& path, const std::string& geoid, SarInputFiles& inputs);

}  // namespace startile::formats
