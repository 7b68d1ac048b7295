// A figure as plain data: panels that hold a raster, lines, markers, ellipses and labels.
// All text is UTF-8, and is shown as it is, with no markup.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <startile/runtime/view.hpp>
#include <string>
#include <vector>

namespace startile::formats::drawing {

using Colour = std::array<std::uint8_t, 3>;
inline constexpr Colour black{0, 0, 0};
inline constexpr Colour white{255, 255, 255};

/// A position, in the units of a panel's axes.
struct Point {
  double x = 0;
  double y = 0;
};

struct Tick {
  double value = 0;
  std::string text;  ///< Empty for a minor tick.
};

enum class Stretch {
  linear,
  logarithmic,
  asinh,  ///< Linear within `Scale::linear_width` of zero, and logarithmic beyond.
};

/// Maps values to places along an axis or a colour bar. If both ends are equal, the scale is widened around them.
struct Scale {
  std::string label;  ///< The quantity and its unit.
  double from = 0;    ///< The value at the left or bottom end. An axis runs backwards if it is the greater one.
  double to = 1;
  Stretch stretch = Stretch::linear;
  double linear_width = 1;
  bool has_whole_ticks = false;  ///< For axes that count, such as pixel numbers.
  std::vector<Tick> ticks = {};  ///< By default, round numbers are chosen.
};

enum class Palette { heat, blue_to_yellow, grey, diverging, cyclic };

/// An image with a colour bar. Its cells are equal on the page.
struct Raster {
  Index nx = 0;
  Index ny = 0;
  std::vector<double> values;  ///< Row by row. NaN is drawn as hatching, which the legend explains.
  Point first_corner;          ///< The outer corner of the first cell of the first row.
  Point last_corner;           ///< The outer corner of the last cell of the last row.
  Palette palette = Palette::heat;
  Scale bar = {};
};

// The figure's legend has one entry for each distinct `name` of lines, markers and ellipses that is not empty.

struct Lines {
  std::string name;
  Colour colour = black;
  std::vector<std::vector<Point>> paths = {};  ///< A point that is not finite breaks its path.
  double width_pt = 0.8;
};

enum class Symbol { circle, cross, plus };

struct Markers {
  std::string name;
  Colour colour = black;
  Symbol symbol = Symbol::circle;
  std::vector<Point> points = {};
};

struct Ellipse {
  std::string name;
  Colour colour = black;
  Point centre;
  double major = 0;  ///< The full lengths of the two axes.
  double minor = 0;
  double angle_deg = 0;  ///< Of the major axis, from increasing x towards increasing y.
  bool is_filled = false;
};

/// Text beside a point. A label that finds no room among the earlier ones is left out.
struct Label {
  std::string text;
  Colour colour = black;
  Point at;
};

struct Panel {
  std::string title;
  Scale x;
  Scale y;
  std::optional<Raster> raster = {};
  std::vector<Lines> lines = {};
  std::vector<Ellipse> ellipses = {};
  std::vector<Markers> markers = {};
  std::vector<Label> labels = {};
  bool has_x_texts = true;  ///< If false, the axis has only its ticks, as it is like that of a panel beside it.
  bool has_y_texts = true;
};

struct Figure {
  std::string title;
  std::string subtitle;
  double aspect = 1;  ///< Every panel's width over its height. It is kept within a factor of `most_aspect` of 1.
  std::vector<Panel> panels = {};  ///< At least one. A row holds three panels, or two if there are four in all.
  /// If true, the panels are small and close, and row n has n of them. Only those on the edges should have texts.
  bool is_triangle = false;
};

inline constexpr double most_aspect = 4;

/// Returns the pixels along the longer side of each panel of a PNG. A raster gains nothing from having more cells.
constexpr Index panel_pixels(Index panel_count) { return panel_count == 1 ? 1000 : 512; }

enum class FileFormat { png, svg };

}  // namespace startile::formats::drawing
