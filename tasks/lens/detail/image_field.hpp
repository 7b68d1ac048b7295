#pragma once

#include <startile/tasks/lens/detail/planes.hpp>

namespace startile::lens::detail {

/// Returns a field that holds every image with |mu| of 0.01 or more, of any source in `sources` that is no farther than
/// the planes' farthest. Throws InputError if images may lie over a degree from their source.
Field field_of_all_images(const LensPlanes& planes, const Field& sources);

}  // namespace startile::lens::detail
