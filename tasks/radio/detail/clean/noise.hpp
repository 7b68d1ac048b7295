// The noise in the residuals, from which CLEAN's automatic thresholds follow.
#pragma once

#include <startile/tasks/radio/detail/clean/areas.hpp>
#include <startile/tasks/radio/detail/clean/basis.hpp>

namespace startile::radio::detail {

// The residuals are the planes of each polarisation in turn.

/// Returns 1.4826 times the median absolute deviation of the joined residual, with the linked polarisations added
/// plainly. Pixels beyond the horizon are 0, and do not count.
double robust_sigma(const Areas& areas, const Basis& basis, const std::vector<Image>& residuals);

struct LocalNoise {
  double least = 0;    ///< The least rms of any pixel.
  double peak = 0;     ///< The joined residual's largest magnitude.
  Image factors = {};  ///< (the least rms/a pixel's rms)^strength.
};

/// `fringe` is θ in pixels, and `sky` leaves out the pixels beyond the horizon.
LocalNoise local_noise(const Areas& areas, const Basis& basis, const std::vector<Image>& residuals,
                       const LocalRms& settings, double fringe, const Mask& sky);

}  // namespace startile::radio::detail
