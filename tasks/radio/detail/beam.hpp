// The elliptical Gaussian that stands for the main lobe of a PSF.
#pragma once

#include <optional>
#include <startile/tasks/radio/detail/cleaning.hpp>

namespace startile::radio::detail {

struct Beam {
  double major = 0;  ///< Full widths at half maximum, in pixels.
  double minor = 0;
  double angle_deg = 0;  ///< Of the major axis, from north through east.
};

/// Least squares over the centre's neighbours and the pixels above 0.35 that connect to it. The centre is pixel
/// (nx/2, ny/2), and east is on the left. Nothing if no Gaussian fits.
std::optional<Beam> fit_beam(In<double> psf, bool is_circular);

/// Adds each component times the beam, with a peak of 1, to some whole rows of an image. Nothing wraps around.
void add_restored(const SkyModel& model, const Beam& beam, const Box& rows, View<double> pixels);

}  // namespace startile::radio::detail
