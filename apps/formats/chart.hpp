// Line charts as inline SVG.
#pragma once

#include <array>
#include <startile/apps/formats/page.hpp>
#include <vector>

namespace startile::formats {

struct Curve {
  std::string label;
  std::vector<std::array<double, 2>> points;  ///< A point that is not finite breaks the line, and is marked.
  bool is_scatter = false;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Curve> curves;
  bool x_is_logarithmic = false;
  bool marks_points = true;
  bool y_is_logarithmic = false;  ///< The values may be all positive or all negative. A zero is marked like a NaN.
  bool x_is_whole = false;        ///< The x axis counts, so its ticks are whole numbers.
};

/// Returns whether a chart's y values have one sign and span a factor of 100 or more. Zeros do not count, and neither
/// does the fraction `ignored` of the values that is nearest to zero.
bool spans_decades(const Chart& chart, double ignored);

/// Returns the HTML of a heading with a grid of charts under it.
std::string section_of(const std::string& heading, const std::vector<Chart>& charts);

}  // namespace startile::formats
