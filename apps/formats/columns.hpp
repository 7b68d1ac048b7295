// Tables of positions, as people and spreadsheets save them.
#pragma once

#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// Until a line has settled the separator, columns are parted by blanks, or else by semicolons or commas. A
/// decimal comma then leaves a field that is no number.
Words columns_of(std::string_view line, char& separator);

/// Which columns hold what.
struct Layout {
  bool in_degrees = false;
  std::size_t x = 0;
  std::size_t y = 1;
  std::optional<std::size_t> z = 2;
  std::optional<std::size_t> id = {};
};

/// Nothing unless the names leave no doubt about the position. If there are both, degrees win where `in_degrees`.
std::optional<Layout> layout_of(const Words& heading, bool in_degrees);

}  // namespace startile::formats
