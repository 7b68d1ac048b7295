// The figure of a radio image, with East to the left.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/radio/formats/images.hpp>

namespace startile::formats {

/// The images that a figure shows. Any but one may be null.
struct ShownImages {
  const RadioImage* dirty = nullptr;
  const RadioImage* psf = nullptr;
  const RadioImage* restored = nullptr;
  const RadioImage* residual = nullptr;
};

/// Returns a figure with a panel for each image. Of the PSF, it shows the middle.
drawing::Figure radio_figure(const ShownImages& images, const radio::Beam& beam);

}  // namespace startile::formats
