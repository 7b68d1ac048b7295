#include <algorithm>
#include <cmath>
#include <startile/apps/formats/drawing/colour_bar.hpp>
#include <startile/apps/formats/drawing/ticks.hpp>

namespace startile::formats::drawing {

namespace {

constexpr double bar_gap_pt = 7;
constexpr double bar_width_pt = 9;
constexpr double tip_height_pt = 7;
constexpr double texts_start_pt = bar_gap_pt + bar_width_pt + tick_length_pt + 2;
constexpr int shade_count = 256;

/// Returns evenly spaced colours of a palette. The first two palettes are samples of Inferno and Viridis, by Stéfan van
/// der Walt and Nathaniel Smith (CC0), whose lightness rises evenly.
std::vector<std::uint32_t> stops_of(Palette palette) {
  switch (palette) {
    case Palette::heat:
      return {0x000004, 0x210c4a, 0x57106e, 0x8a226a, 0xbc3754, 0xe45a31, 0xf98e09, 0xf9cb35, 0xfcffa4};
    case Palette::blue_to_yellow:
      return {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725};
    case Palette::diverging:
      return {0x0c2c66, 0x2a69ad, 0x8cbcda, 0xf6f6f4, 0xf0a384, 0xc43c39, 0x6b0820};
    case Palette::cyclic:
      return {0x3fb4cf, 0x4c74cc, 0x8d56b8, 0xcc5490, 0xee7c5a, 0xe6c055, 0xa6d068, 0x58c79c, 0x3fb4cf};
    case Palette::grey:
      break;
  }
  return {0x000000, 0xffffff};
}

/// Returns opaque ARGB pixels, from the low end of a palette to its high end.
std::vector<std::uint32_t> shades_of(Palette palette) {
  const std::vector<std::uint32_t> stops = stops_of(palette);
  std::vector<std::uint32_t> shades(shade_count, 0xff000000);
  for (int n = 0; n < shade_count; ++n) {
    const double position = n / (shade_count - 1.0) * static_cast<double>(stops.size() - 1);
    const std::size_t low = std::min(static_cast<std::size_t>(position), stops.size() - 2);
    for (const unsigned shift : {0U, 8U, 16U}) {
      const double channel =
          std::lerp(stops[low] >> shift & 255U, stops[low + 1] >> shift & 255U, position - static_cast<double>(low));
      shades[n] |= static_cast<std::uint32_t>(std::lround(channel)) << shift;
    }
  }
  return shades;
}

Colour colour_of(std::uint32_t pixel) {
  return {static_cast<std::uint8_t>(pixel >> 16U), static_cast<std::uint8_t>(pixel >> 8U),
          static_cast<std::uint8_t>(pixel)};
}

std::vector<Tick> bar_ticks(const Ruler& ruler, double height) {
  return ruler.ticks(std::clamp(static_cast<int>(height / 22), 3, 9));
}

}  // namespace

std::vector<std::uint32_t> coloured(const Raster& raster) {
  const Ruler ruler(raster.bar);
  const std::vector<std::uint32_t> shades = shades_of(raster.palette);
  std::vector<std::uint32_t> pixels(raster.values.size());
  std::ranges::transform(raster.values, pixels.begin(), [&](double value) {
    const double shade = ruler.fraction(value) * shade_count;
    return std::isnan(shade) ? 0 : shades[static_cast<std::size_t>(std::clamp(shade, 0.0, shade_count - 1.0))];
  });
  return pixels;
}

double colour_bar_width(const Canvas& canvas, const Raster& raster, double height) {
  double widest = 0;
  for (const Tick& tick : bar_ticks(Ruler(raster.bar), height))
    widest = std::max(widest, canvas.width_of(tick.text, tick_font_pt));
  return texts_start_pt + widest + 1.6 * label_font_pt;
}

void draw_colour_bar(Canvas& canvas, const Raster& raster, const Rectangle& frame) {
  const Ruler ruler(raster.bar);
  const std::vector<std::uint32_t> shades = shades_of(raster.palette);
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  for (const double value : raster.values) {
    least = std::min(least, value);  // A NaN as the second argument is ignored.
    most = std::max(most, value);
  }
  constexpr double rounding = 1e-6;
  const double low_tip = ruler.fraction(least) < -rounding ? tip_height_pt : 0;
  const double high_tip = ruler.fraction(most) > 1 + rounding ? tip_height_pt : 0;
  const Rectangle bar{frame.right() + bar_gap_pt, frame.top + high_tip, bar_width_pt,
                      frame.height - low_tip - high_tip};
  const std::array<Point, 6> outline{{{bar.left, bar.top},
                                      {bar.centre().x, frame.top},
                                      {bar.right(), bar.top},
                                      {bar.right(), bar.bottom()},
                                      {bar.centre().x, frame.bottom()},
                                      {bar.left, bar.bottom()}}};
  // Each half is first filled with its end's colour, which stays visible in the tip.
  for (const bool is_high : {true, false}) {
    canvas.add_path(std::span(outline).subspan(is_high ? 0 : 3, 3));
    cairo_line_to(canvas.cairo(), bar.centre().x, bar.centre().y);
    canvas.fill(colour_of(is_high ? shades.back() : shades.front()));
  }
  canvas.draw_image(shades, 1, {bar.left, bar.bottom()}, {bar.right(), bar.top});
  canvas.add_path(outline);
  cairo_close_path(canvas.cairo());
  canvas.stroke(black, frame_width_pt);

  for (const auto& [value, text] : bar_ticks(ruler, frame.height)) {
    const double y = bar.bottom() - ruler.fraction(value) * bar.height;
    canvas.draw_tick({bar.right(), y}, {bar.right() + tick_length_pt / (text.empty() ? 2 : 1), y});
    canvas.write(text, {frame.right() + texts_start_pt, y}, {"bar-tick", tick_font_pt, Align::start});
  }
  const double label_x = frame.right() + colour_bar_width(canvas, raster, frame.height) - 0.6 * label_font_pt;
  canvas.write(ruler.label(), {label_x, frame.centre().y},
               {"bar-label", canvas.size_to_fit(ruler.label(), label_font_pt, frame.height + 40), Align::middle, true});
}

}  // namespace startile::formats::drawing
