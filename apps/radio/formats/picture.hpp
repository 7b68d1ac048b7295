// The figure of a radio image, with East to the left.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/radio/formats/images.hpp>

namespace startile::formats {

/// Returns a figure of the dirty image and the middle of the PSF. After CLEAN it also shows the restored image and the
/// residual, which are otherwise null. The images must be square.
drawing::Figure radio_figure(const RadioImage& dirty, const RadioImage& psf, const RadioImage* restored,
                             const RadioImage* residual, const radio::Beam& beam);

}  // namespace startile::formats
