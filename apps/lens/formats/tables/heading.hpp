// The lines above a table's first row: titles, comments, the heading, and rows of units and dashes.
#pragma once

#include <deque>
#include <startile/apps/lens/formats/tables/columns.hpp>

namespace startile::formats {

/// Says whether these names are those of the table that is being read.
using HeadingTest = bool (*)(std::span<const Column> columns);

struct Heading {
  std::vector<Column> columns;  ///< Empty if the table has no heading.
  Index line = 0;
  bool is_comment = false;
  /// From a row of units that cannot be lined up with the names, because blanks part it and it has gaps.
  std::vector<std::string> loose_units = {};
};

struct NumberedLine {
  Index number = 0;
  std::string_view text;
};

/// Returns the names in a line, in which a unit in brackets may follow each name. A sentence has none.
std::vector<Column> columns_in(std::string_view line, char separator);

/// Returns the names that pass the test under any separator, or else those that blanks part.
std::vector<Column> columns_in(std::string_view line, HeadingTest test);

/// Whether the line holds only dashes or the like, or else units and no number.
bool is_dashes(std::string_view line);
bool is_units(std::string_view line);
/// Gives the heading the units in a line that `is_units`.
void add_units(std::string_view line, Heading& heading);

/// Lines up a heading that has no # with the first row, and returns the separator of the rows.
char line_up(std::string_view names, std::string_view first_row, HeadingTest test, Heading& heading);

/// Returns the last comment that passes the test and has a name for each of the `cells`, with the units in the
/// comments below it. SExtractor's numbered list of columns is a heading too. The comments include their #.
Heading heading_in_comments(const std::deque<NumberedLine>& comments, const Words& cells, HeadingTest test);

/// Gives the heading the units that Astropy's ECSV format lists in the comments above it.
void add_ecsv_units(const std::deque<NumberedLine>& comments, Heading& heading);

}  // namespace startile::formats
