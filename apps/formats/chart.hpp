// Line charts as inline SVG, on a page that needs no script and no other file.
#pragma once

#include <array>
#include <string>
#include <vector>

namespace startile::formats {

struct Curve {
  std::string label;
  std::vector<std::array<double, 2>> points;  ///< One that is not finite breaks the line, and is marked.
};

struct Chart {
  std::string title;
  std::string x_label;
  std::vector<Curve> curves;
  bool x_is_logarithmic = false;
  bool marks_points = true;
};

std::string page_start(const std::string& title);
std::string section_of(const std::string& heading, const std::vector<Chart>& charts);
inline constexpr std::string_view page_end = "</body>\n</html>\n";

}  // namespace startile::formats
