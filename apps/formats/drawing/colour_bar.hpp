// A raster's colours, and the bar that explains them.
#pragma once

#include <startile/apps/formats/drawing/canvas.hpp>

namespace startile::formats::drawing {

/// Returns an ARGB pixel for each cell. A NaN is transparent.
std::vector<std::uint32_t> coloured(const Raster& raster);

/// Returns the room that the bar and its texts need to the right of a panel of this height.
double colour_bar_width(const Canvas& canvas, const Raster& raster, double height);

/// Draws the bar beside a panel's frame. An end of the bar is pointed if the raster has values beyond it.
void draw_colour_bar(Canvas& canvas, const Raster& raster, const Rectangle& frame);

}  // namespace startile::formats::drawing
