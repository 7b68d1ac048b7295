// What lies over a panel's raster: lines, ellipses, markers and labels.
#pragma once

#include <startile/apps/formats/drawing/canvas.hpp>
#include <startile/apps/formats/drawing/ticks.hpp>

namespace startile::formats::drawing {

/// A panel's axes, laid on the page.
struct Axes {
  Rectangle frame;
  Ruler x;
  Ruler y;

  [[nodiscard]] Point on_page(const Point& at) const {
    return {frame.left + x.fraction(at.x) * frame.width, frame.bottom() - y.fraction(at.y) * frame.height};
  }
};

void draw_overlays(Canvas& canvas, const Panel& panel, const Axes& axes);

/// Draws one marker at a place on the page.
void draw_marker(const Canvas& canvas, const Markers& style, const Point& at);

/// Paints an ellipse whose outline is given as places on the page.
void draw_outline(const Canvas& canvas, const Ellipse& style, std::span<const Point> outline);

/// Returns points around an ellipse. The last one repeats the first.
std::vector<Point> outline_of(const Ellipse& ellipse);

/// Fills an area with the pattern that stands for NaN.
void draw_hatching(const Canvas& canvas, const Rectangle& area);

}  // namespace startile::formats::drawing
