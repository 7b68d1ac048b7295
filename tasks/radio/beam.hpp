/// \file
/// The clean beam: the elliptical Gaussian that stands for the main lobe of a PSF. Images have east on the left.
#pragma once

#include <optional>
#include <startile/tasks/radio/components.hpp>

namespace startile::radio {

struct Beam {
  double major = 0;  ///< `major` and `minor` are full widths at half maximum, in pixels.
  double minor = 0;
  double angle_deg = 0;  ///< The position angle of the major axis, from north through east.
};

/// Returns the least-squares fit to the centre's neighbours and the pixels above 0.35 that connect to the centre, or
/// nothing if no Gaussian fits. The PSF has this shape, and a peak of 1 at pixel (nx/2, ny/2). Only its middle 256 ×
/// 256 pixels are used.
std::optional<Beam> fit_beam(const ImageStore& psf, const Shape& shape, bool is_circular);

/// Adds each component times the beam, whose peak is 1, to `pixels`. Those hold `rows`, which must span the image's
/// width. A beam that crosses the image's edge does not wrap around.
void add_restored(const SkyModel& model, const Beam& beam, const Box& rows, View<double> pixels);

}  // namespace startile::radio
