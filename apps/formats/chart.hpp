// Line charts as inline SVG.
#pragma once

#include <array>
#include <startile/apps/formats/page.hpp>
#include <vector>

namespace startile::formats {

struct Curve {
  std::string label;
  std::vector<std::array<double, 2>> points;  ///< One that is not finite breaks the line, and is marked.
  bool is_scatter = false;
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Curve> curves;
  bool x_is_logarithmic = false;
  bool marks_points = true;
  bool y_is_logarithmic = false;  ///< The values may be all positive or all negative. A zero is marked like a NaN.
};

/// Returns whether a chart's values call for a logarithmic y axis: those that are not zero have one sign, and the
/// largest is at least 100 times the magnitude that the fraction `ignored` of them lies below.
bool spans_decades(const Chart& chart, double ignored);

std::string section_of(const std::string& heading, const std::vector<Chart>& charts);

}  // namespace startile::formats
