// The magnification of a field, with critical curves, caustics and marks drawn over it.
#pragma once

#include <startile/tasks/lens/curves.hpp>

namespace startile::formats {

struct Marks {
  std::vector<lens::Offset> rings;    ///< Images.
  std::vector<lens::Offset> crosses;  ///< Sources, or predicted images.
};

/// The dots of a picture of this field.
lens::Grid picture_grid(const lens::Field& field, double longer_side = 1000);

/// The bytes of a PNG.
std::string lens_picture(const lens::Grid& grid, double z_source, std::vector<double> mu,
                         std::span<const lens::Curve> curves, const Marks& marks);

}  // namespace startile::formats
