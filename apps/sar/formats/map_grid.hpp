#pragma once

namespace startile::formats {

/// Where a geocoded image lies: the centre of its first pixel and the steps between pixels, in its map's unit.
struct MapGrid {
  double x = 0;
  double y = 0;
  double x_step = 1;
  double y_step = 1;
  double epsg = 0;  ///< The code of the projection, or 0 if it is not known.
};

}  // namespace startile::formats
