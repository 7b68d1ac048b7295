// Line charts as inline SVG, on a page that needs no script and no other file.
#pragma once

#include <array>
#include <string>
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
  bool y_is_logarithmic = false;
};

/// A user's text, for an element or an attribute.
std::string escaped(const std::string& text);
/// `count` that differ well.
std::string colour_of(std::size_t n, std::size_t count);

std::string page_start(const std::string& title, std::string_view more_style = {});
std::string section_of(const std::string& heading, const std::vector<Chart>& charts);
inline constexpr std::string_view page_end = "</body>\n</html>\n";

}  // namespace startile::formats
