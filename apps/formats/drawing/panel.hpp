// One panel: its frame and axes, and all that they hold.
#pragma once

#include <startile/apps/formats/drawing/canvas.hpp>

namespace startile::formats::drawing {

/// The room that a panel's texts and colour bar need on each side of its frame, in points.
struct Margins {
  double left = 0;
  double right = 0;
  double top = 0;
  double bottom = 0;
};

/// `frame` gives only the panel's size.
Margins margins_of(const Canvas& canvas, const Panel& panel, const Rectangle& frame);

/// The texts of a crowded panel keep within the width and height of its frame.
void draw_panel(Canvas& canvas, const Panel& panel, const Rectangle& frame, bool is_crowded);

bool has_blank_cells(const Panel& panel);

}  // namespace startile::formats::drawing
