#include <png.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <span>
#include <startile/apps/formats/picture.hpp>
#include <startile/runtime/error.hpp>
#include <tuple>

namespace startile::formats {

namespace {

// Glyphs of 5 x 9 dots: bit 5·row + column, from the top left.
constexpr std::string_view glyph_names = "abcdefghijklmnopqrstuvwxyz1203456789.-";
constexpr std::array<std::uint64_t, glyph_names.size()> glyphs{
    0x7a3e83800,    0x3e318bc21,   0x78210f800, 0x7a318fa10, 0x383f8b800, 0x84213c4c,  0xe87a318f800, 0x46318bc21,
    0x388421804,    0x64a10843008, 0x24a32a421, 0x388421086, 0x56b5aac00, 0x46318bc00, 0x3a318b800,   0x10be318bc00,
    0x1087a318f800, 0x4219b400,    0x3e0e0f800, 0x324213c42, 0x7a318c400, 0x11518c400, 0x2ab58c400,   0x454454400,
    0xe87a318c400,  0x7c4447c00,   0x3884210c4, 0x7c444422e, 0x3a33ae62e, 0x3e107420f, 0x211f4a988,   0x3a3083c3f,
    0x3a317844c,    0x8422221f,    0x3a317462e, 0x1910f462e, 0x18c000000, 0xe00000};
constexpr Index dot = 2;
constexpr Index title_height = 12 * dot;
constexpr Index gap = 8;

constexpr Colour background{24, 24, 28};
constexpr std::array<Colour, 6> dark_to_light{
    {{4, 4, 20}, {58, 20, 112}, {150, 40, 120}, {228, 84, 76}, {252, 172, 60}, {252, 252, 200}}};
constexpr std::array<Colour, 5> blue_to_red{
    {{16, 48, 120}, {88, 152, 208}, {246, 246, 242}, {228, 120, 88}, {120, 12, 32}}};
constexpr std::array<Colour, 7> wheel{
    {{60, 190, 220}, {70, 90, 220}, {200, 70, 200}, {240, 90, 80}, {240, 220, 70}, {90, 210, 110}, {60, 190, 220}}};
constexpr std::array<Colour, 2> greys{{{0, 0, 0}, {255, 255, 255}}};
constexpr std::array<Colour, 3> dim_greys{{{0, 0, 0}, {56, 58, 66}, {200, 202, 210}}};

Colour blend(std::span<const Colour> stops, double fraction) {
  const double position = std::clamp(fraction, 0.0, 1.0) * static_cast<double>(stops.size() - 1);
  const std::size_t low = std::min(static_cast<std::size_t>(position), stops.size() - 2);
  Colour colour{};
  for (std::size_t c = 0; c < colour.size(); ++c) {
    colour[c] =
        static_cast<std::uint8_t>(std::lerp(stops[low][c], stops[low + 1][c], position - static_cast<double>(low)));
  }
  return colour;
}

void draw_title(std::string_view title, const View<Colour>& area) {
  for (Index y = 0; y < 9 * dot; ++y) {
    for (Index x = 0; x < std::min(std::ssize(title) * 6 * dot, area.shape.nx); ++x) {
      const std::size_t glyph = glyph_names.find(title[x / dot / 6]);
      const Index column = x / dot % 6;
      if (glyph < glyphs.size() && column < 5 && (glyphs[glyph] >> (5 * (y / dot) + column) & 1U) != 0) {
        area(x, y + dot) = {230, 230, 230};
      }
    }
  }
}

void draw_values(const Panel& panel, const View<Colour>& area) {
  std::vector<double> values = panel.values;
  if (panel.scale == Panel::Scale::logarithmic || panel.scale == Panel::Scale::backdrop) {
    for (double& value : values) value = std::log(std::max(std::abs(value), 1e-30));
  }
  std::vector<double> ranked = values;
  if (std::erase_if(ranked, [](double value) { return std::isnan(value); }) == values.size()) return;
  const auto percentile = [&](double fraction) {
    const auto at = ranked.begin() + std::llround(fraction * static_cast<double>(ranked.size() - 1));
    std::nth_element(ranked.begin(), at, ranked.end());
    return *at;
  };
  double low = percentile(0.005);
  double high = percentile(0.998);
  std::span<const Colour> stops = dark_to_light;
  if (panel.scale == Panel::Scale::backdrop) stops = dim_greys;
  if (panel.scale == Panel::Scale::deep) {
    high = percentile(1);
    const double noise = std::max(percentile(0.5) - percentile(0.02), 1e-4 * high);
    for (double& value : values) value = noise > 0 ? std::asinh(value / noise) : 0;
    low = -0.5;
    high = noise > 0 ? std::asinh(high / noise) : 0;
  }
  if (panel.scale == Panel::Scale::around_zero) {
    high = std::max(-low, high);
    low = -high;
    stops = blue_to_red;
  }
  if (panel.scale == Panel::Scale::phase)
    std::tie(low, high, stops) = std::tuple(-std::numbers::pi, std::numbers::pi, std::span(wheel));
  if (panel.scale == Panel::Scale::fraction) std::tie(low, high, stops) = std::tuple(0.0, 1.0, std::span(greys));
  for (Index y = 0; y < panel.height; ++y) {
    for (Index x = 0; x < panel.width; ++x) {
      const double value = values[y * panel.width + x];
      if (!std::isnan(value))
        area(x, panel.height - 1 - y) = blend(stops, high > low ? (value - low) / (high - low) : 0.5);
    }
  }
}

void draw_segment(const std::array<double, 2>& from, const std::array<double, 2>& to, const Colour& colour,
                  const View<Colour>& area) {
  const auto dots = [&](int axis, Index side) {
    const auto within = [&](double place) {
      return static_cast<Index>(std::clamp(place, 0.0, static_cast<double>(side)));
    };
    return std::pair(within(std::min(from[axis], to[axis]) - 1), within(std::max(from[axis], to[axis]) + 2));
  };
  const auto [left, right] = dots(0, area.shape.nx);
  const auto [bottom, top] = dots(1, area.shape.ny);
  const double across = to[0] - from[0];
  const double up = to[1] - from[1];
  for (Index y = bottom; y < top; ++y) {
    for (Index x = left; x < right; ++x) {
      const double dx = static_cast<double>(x) - from[0];
      const double dy = static_cast<double>(y) - from[1];
      const double along = std::clamp((dx * across + dy * up) / (across * across + up * up + 1e-30), 0.0, 1.0);
      Colour& pixel = area(x, area.shape.ny - 1 - y);
      pixel = blend(std::array{pixel, colour}, 1.1 - std::hypot(dx - along * across, dy - along * up));
    }
  }
}

}  // namespace

std::string png_of(const std::vector<Panel>& panels) {
  const Index count = std::ssize(panels);
  const Index across = count == 4 ? 2 : std::min<Index>(count, 3);
  const Index cell_width = panels[0].width + gap;
  const Index cell_height = panels[0].height + title_height + gap;
  const Shape shape{across * cell_width + gap, ceil_div(count, across) * cell_height + gap};
  std::vector<Colour> pixels(shape.size(), background);
  const View<Colour> canvas{pixels.data(), shape};
  for (Index p = 0; p < count; ++p) {
    const Index x = gap + p % across * cell_width;
    const Index y = gap + p / across * cell_height;
    draw_title(panels[p].title, canvas.part({x, y, panels[p].width, title_height}));
    const View<Colour> area = canvas.part({x, y + title_height, panels[p].width, panels[p].height});
    draw_values(panels[p], area);
    for (const auto& [colour, points] : panels[p].strokes) {
      for (std::size_t n = 1; n < points.size(); ++n) draw_segment(points[n - 1], points[n], colour, area);
    }
  }

  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = static_cast<png_uint_32>(shape.nx);
  image.height = static_cast<png_uint_32>(shape.ny);
  image.format = PNG_FORMAT_RGB;
  image.flags = PNG_IMAGE_FLAG_FAST;
  png_alloc_size_t size = 2 * pixels.size() * sizeof(Colour) + 4096;
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    throw MachineError(std::string("cannot make the PNG: ") + static_cast<const char*>(image.message));
  }
  bytes.resize(size);
  return bytes;
}

}  // namespace startile::formats
