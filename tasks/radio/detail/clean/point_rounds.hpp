// The minor cycle of one image with point components, by Clark's method. A round cleans the strongest few thousand
// pixels until they are no stronger than the rest, and subtracts its components from the rest one by one.
#pragma once

#include <startile/tasks/radio/detail/clean/rounds.hpp>

namespace startile::radio::detail {

/// Returns the most memory that the rounds hold beside the PSF's image and the residual.
Index point_rounds_bytes(const Shape& image);
/// The rounds refer to `areas` and `cleaning`. They take no factors.
std::unique_ptr<Rounds> point_rounds(const Areas& areas, const Cleaning& cleaning, const Image& psf);

}  // namespace startile::radio::detail
