// Lays a figure out on its page: the titles, a grid of panels, and the legend.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <mutex>
#include <startile/apps/formats/drawing/legend.hpp>
#include <startile/apps/formats/drawing/module.hpp>
#include <startile/apps/formats/drawing/panel.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats::drawing {

namespace {

constexpr double gap_pt = 8;
constexpr double title_font_pt = 12;
constexpr double line_spacing = 1.4;
/// A narrow figure gets this much room for its titles and legend.
constexpr double least_width_pt = 300;

/// The jobs of a batch draw from several threads, and all share Cairo's caches of fonts.
std::mutex fonts_mutex;

/// Returns a canvas that serves only to measure text.
Canvas scratch_canvas() { return {FileFormat::png, 1, 1, 1}; }

void check_font() {
  const std::scoped_lock lock(fonts_mutex);
  // With no font at all, Cairo falls back on one of its own that has only ASCII, and would drop every minus sign.
  if (!scratch_canvas().has_characters("Az09−×°⁰⁴⁻αγκμπψ"))
    throw MachineError("pictures need the font DejaVu Sans (Debian's fonts-dejavu-core), and it is not installed");
}

struct Grid {
  std::vector<Rectangle> frames;  ///< Of the panels, from the grid's top left corner.
  double width = 0;
  double height = 0;
};

Grid grid_of(const Canvas& canvas, const Figure& figure, double side_pt) {
  const Index count = std::ssize(figure.panels);
  const Index columns = std::min<Index>(count, count == 4 ? 2 : 3);
  const double aspect = std::clamp(figure.aspect, 1 / most_aspect, most_aspect);
  const Rectangle size{0, 0, side_pt * std::min(1.0, aspect), side_pt / std::max(1.0, aspect)};
  std::vector<Margins> of_column(columns);
  Margins of_row;
  for (Index n = 0; n < count; ++n) {
    const Margins own = margins_of(canvas, figure.panels[n], size);
    Margins& column = of_column[n % columns];
    column = {std::max(column.left, own.left), std::max(column.right, own.right)};
    of_row = {0, 0, std::max(of_row.top, own.top), std::max(of_row.bottom, own.bottom)};
  }
  Grid grid;
  double x = 0;
  for (Index n = 0; n < count; ++n) {
    if (n % columns == 0) {
      x = 0;
      grid.height += (n > 0 ? gap_pt : 0) + of_row.top + size.height + of_row.bottom;
    }
    const Margins& column = of_column[n % columns];
    grid.frames.push_back({x + column.left, grid.height - of_row.bottom - size.height, size.width, size.height});
    grid.width = std::max(grid.width, grid.frames.back().right() + column.right);
    x = grid.frames.back().right() + column.right + 2 * gap_pt;
  }
  return grid;
}

Grid triangle_of(const Canvas& canvas, const Figure& figure, double side_pt) {
  Margins around;
  for (const Panel& panel : figure.panels) {
    const Margins own = margins_of(canvas, panel, {0, 0, side_pt, side_pt});
    around = {std::max(around.left, panel.has_y_texts ? own.left : 0), 0, std::max(around.top, own.top), own.bottom};
  }
  Grid grid;
  const double pitch = side_pt + gap_pt;
  for (int row = 0; grid.frames.size() < figure.panels.size(); ++row) {
    for (int column = 0; column <= row; ++column)
      grid.frames.push_back({around.left + column * pitch, around.top + row * pitch, side_pt, side_pt});
  }
  grid.width = grid.frames.back().right();
  grid.height = grid.frames.back().bottom() + around.bottom;
  return grid;
}

std::string draw_figure(const Figure& figure, FileFormat format) {
  std::unique_lock lock(fonts_mutex);
  const double side_pt = figure.is_triangle ? 100 : figure.panels.size() == 1 ? 320 : 200;
  const double pixels_per_point =
      figure.is_triangle ? 1.6 : static_cast<double>(panel_pixels(std::ssize(figure.panels))) / side_pt;
  const Canvas scratch = scratch_canvas();
  const Grid grid = (figure.is_triangle ? triangle_of : grid_of)(scratch, figure, side_pt);
  const double text_width = std::max(grid.width, least_width_pt);
  const Legend legend(scratch, figure, text_width);
  const double title_height = figure.title.empty() ? 0 : line_spacing * title_font_pt;
  const double subtitle_height = figure.subtitle.empty() ? 0 : line_spacing * tick_font_pt;
  const double grid_top = gap_pt + title_height + subtitle_height + gap_pt / 2;
  const double legend_top = grid_top + grid.height + gap_pt / 2;
  const double width = std::ceil(text_width + 2 * gap_pt);

  Canvas canvas(format, width, std::ceil(legend_top + legend.height() + gap_pt), pixels_per_point);
  canvas.start_group("titles");
  canvas.write(figure.title, {width / 2, gap_pt + title_height / 2},
               {"title", canvas.size_to_fit(figure.title, title_font_pt, text_width)});
  canvas.write(figure.subtitle, {width / 2, gap_pt + title_height + subtitle_height / 2},
               {"subtitle", canvas.size_to_fit(figure.subtitle, tick_font_pt, text_width), Align::middle, false,
                Colour{70, 70, 70}});
  // A frame starts on a whole pixel, so that a raster with one cell for each pixel is not resampled.
  const auto on_pixel = [&](double place) { return std::round(place * pixels_per_point) / pixels_per_point; };
  for (std::size_t n = 0; n < figure.panels.size(); ++n) {
    const Rectangle& frame = grid.frames[n];
    canvas.start_group(fmt::format("panel-{}", n + 1));
    draw_panel(canvas, figure.panels[n],
               {on_pixel(frame.left + (width - grid.width) / 2), on_pixel(frame.top + grid_top), on_pixel(frame.width),
                on_pixel(frame.height)},
               figure.is_triangle);
  }
  canvas.start_group("legend");
  legend.draw(canvas, {width / 2, legend_top});
  lock.unlock();  // Compressing the file takes the most time, and needs no font.
  return canvas.finish();
}

}  // namespace

}  // namespace startile::formats::drawing

[[gnu::visibility("default")]] const startile::formats::drawing::Module* startile_drawing() {
  using namespace startile::formats::drawing;
  static const Module functions{check_font, draw_figure};
  return &functions;
}
