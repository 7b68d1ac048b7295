// The minor cycle for scales, joined images and local rms. The residuals and the PSFs are kept as spectra, so that a
// round subtracts all its components by one product, and each scale's peak takes one transform.
#pragma once

#include <startile/tasks/radio/detail/clean/basis.hpp>
#include <startile/tasks/radio/detail/clean/rounds.hpp>

namespace startile::radio::detail {

/// Returns a model with an empty layer for each scale that is cleaned.
SkyModel empty_model(const JoinedImages& images, const Cleaning& cleaning);

/// What the rounds are to clean. They refer to these objects.
struct ScaleJob {
  const JoinedImages& images;
  const Cleaning& cleaning;
  const Basis& basis;
};

/// Returns the most memory that the rounds hold, with the PSFs' images and the residuals that they are given.
Index scale_rounds_bytes(const ScaleJob& job, const startile::detail::Site& site);
/// Returns a guess at the work of one minor cycle, which finds this many components.
std::vector<Load> scale_rounds_loads(const ScaleJob& job, Index components);
/// `psfs` has an image for each group of channels. The rounds keep convolved PSFs in up to `spare_bytes` more memory.
std::unique_ptr<Rounds> scale_rounds(const Areas& areas, const ScaleJob& job, std::vector<Image> psfs,
                                     Index spare_bytes);

}  // namespace startile::radio::detail
