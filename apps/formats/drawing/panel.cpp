#include <algorithm>
#include <cmath>
#include <startile/apps/formats/drawing/colour_bar.hpp>
#include <startile/apps/formats/drawing/overlays.hpp>
#include <startile/apps/formats/drawing/panel.hpp>

namespace startile::formats::drawing {

namespace {

constexpr double tick_text_gap_pt = tick_length_pt + 2.5;
constexpr double title_height_pt = 18;
constexpr double x_texts_height_pt = tick_text_gap_pt + tick_font_pt + 1.7 * label_font_pt;

double widest_text(const Canvas& canvas, const std::vector<Tick>& ticks) {
  double widest = 0;
  for (const Tick& tick : ticks) widest = std::max(widest, canvas.width_of(tick.text, tick_font_pt));
  return widest;
}

/// Returns the most ticks that an axis of this length should label.
int most_ticks(double length) { return std::clamp(static_cast<int>(length / 26), 3, 9); }

/// Returns as many ticks of a horizontal axis as leave a gap between their texts.
std::vector<Tick> x_ticks(const Canvas& canvas, const Axes& axes) {
  const auto are_crowded = [&](const std::vector<Tick>& ticks) {
    const double room = (widest_text(canvas, ticks) + 5) / axes.frame.width;
    std::vector<double> places;
    for (const Tick& tick : ticks) {
      if (!tick.text.empty()) places.push_back(axes.x.fraction(tick.value));
    }
    std::ranges::sort(places);
    return std::ranges::adjacent_find(places, [&](double a, double b) { return b - a < room; }) != places.end();
  };
  int most = most_ticks(axes.frame.width);
  while (most > 2 && are_crowded(axes.x.ticks(most))) --most;
  return axes.x.ticks(most);
}

std::vector<Tick> y_ticks(const Axes& axes) { return axes.y.ticks(most_ticks(axes.frame.height)); }

double y_texts_width(const Canvas& canvas, const Axes& axes) {
  return tick_text_gap_pt + widest_text(canvas, y_ticks(axes)) + 1.6 * label_font_pt;
}

void draw_axes(Canvas& canvas, const Axes& axes, const Panel& panel, bool is_crowded) {
  const Rectangle& frame = axes.frame;
  canvas.add_rectangle(frame);
  canvas.stroke(black, frame_width_pt);
  const auto length_of = [](const Tick& tick) { return tick_length_pt / (tick.text.empty() ? 2 : 1); };
  for (const Tick& tick : x_ticks(canvas, axes)) {
    const double x = axes.on_page({tick.value, 0}).x;
    canvas.draw_tick({x, frame.bottom()}, {x, frame.bottom() + length_of(tick)});
    if (panel.has_x_texts)
      canvas.write(tick.text, {x, frame.bottom() + tick_text_gap_pt + tick_font_pt / 2}, {"x-tick", tick_font_pt});
  }
  for (const Tick& tick : y_ticks(axes)) {
    const double y = axes.on_page({0, tick.value}).y;
    canvas.draw_tick({frame.left, y}, {frame.left - length_of(tick), y});
    if (panel.has_y_texts)
      canvas.write(tick.text, {frame.left - tick_text_gap_pt, y}, {"y-tick", tick_font_pt, Align::end});
  }
  if (panel.has_x_texts) {
    canvas.write(axes.x.label(), {frame.centre().x, frame.bottom() + x_texts_height_pt - 0.6 * label_font_pt},
                 {"x-label", canvas.size_to_fit(axes.x.label(), label_font_pt, frame.width + (is_crowded ? 0 : 70))});
  }
  if (panel.has_y_texts) {
    canvas.write(axes.y.label(), {frame.left - y_texts_width(canvas, axes) + 0.6 * label_font_pt, frame.centre().y},
                 {"y-label", canvas.size_to_fit(axes.y.label(), label_font_pt, frame.height + (is_crowded ? 0 : 40)),
                  Align::middle, true});
  }
}

}  // namespace

bool has_blank_cells(const Panel& panel) {
  return panel.raster && std::ranges::any_of(panel.raster->values, [](double value) { return std::isnan(value); });
}

Margins margins_of(const Canvas& canvas, const Panel& panel, const Rectangle& frame) {
  const Axes axes{frame, Ruler(panel.x), Ruler(panel.y)};
  const double overhang = widest_text(canvas, x_ticks(canvas, axes)) / 2;
  return {std::max(overhang, y_texts_width(canvas, axes)),
          std::max(overhang, panel.raster ? colour_bar_width(canvas, *panel.raster, frame.height) : 0),
          panel.title.empty() ? tick_font_pt / 2 : title_height_pt, x_texts_height_pt};
}

void draw_panel(Canvas& canvas, const Panel& panel, const Rectangle& frame, bool is_crowded) {
  const Axes axes{frame, Ruler(panel.x), Ruler(panel.y)};
  canvas.write(
      panel.title, {frame.centre().x, frame.top - title_height_pt / 2},
      {"panel-title", canvas.size_to_fit(panel.title, label_font_pt + 1, frame.width + (is_crowded ? 0 : 70))});
  if (has_blank_cells(panel)) draw_hatching(canvas, frame);
  cairo_save(canvas.cairo());
  canvas.add_rectangle(frame);
  cairo_clip(canvas.cairo());
  if (const std::optional<Raster>& raster = panel.raster)
    canvas.draw_image(coloured(*raster), raster->nx, axes.on_page(raster->first_corner),
                      axes.on_page(raster->last_corner));
  draw_overlays(canvas, panel, axes);
  cairo_restore(canvas.cairo());
  draw_axes(canvas, axes, panel, is_crowded);
  if (panel.raster) draw_colour_bar(canvas, *panel.raster, frame);
}

}  // namespace startile::formats::drawing
