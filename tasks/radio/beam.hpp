/// \file
/// The clean beam: the elliptical Gaussian that stands for the main lobe of a PSF. Images have east on the left.
#pragma once

#include <optional>
#include <startile/tasks/radio/images.hpp>

namespace startile::radio {

struct Beam {
  double major = 0;  ///< `major` and `minor` are full widths at half maximum, in pixels.
  double minor = 0;
  double angle_deg = 0;  ///< The position angle of the major axis, from north through east.
};

/// Throws InputError unless the widths are positive and finite, with the major one first, and the angle is finite.
void check(const Beam& beam);

/// Returns the Gaussian of peak 1 that fits, by least squares, all pixels within five beams of the PSF's centre along
/// each axis. Returns nothing if no Gaussian fits. The PSF has this shape, and a peak of 1 at pixel (nx/2, ny/2). The
/// fit starts from a circle that is `first_width` pixels wide, or 1.5 if that is more. The widths have the precision of
/// a float.
std::optional<Beam> fit_beam(const ImageStore& psf, const Shape& shape, bool is_circular, double first_width = 0);

}  // namespace startile::radio
