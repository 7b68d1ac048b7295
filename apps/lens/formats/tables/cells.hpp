// How one line of a table is cut into cells.
#pragma once

#include <array>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// What may part the cells. A blank stands for any run of blanks and tabs.
inline constexpr std::array separators{';', '|', '\t', ',', ' '};

/// A line that is not a comment has an empty `comment`, and a line that is only a comment has an empty `content`.
struct LineParts {
  std::string_view content;
  std::string_view comment;  ///< From its #.
};

/// Cuts a line at the first # that is not in quotes. A spreadsheet may have put a whole comment in quotes.
LineParts parts_of(std::string_view line);

/// Replaces `cells` by those of `content`, without their quotes and the blanks around them.
void split_cells(std::string_view content, char separator, Words& cells);
Words cells_of(std::string_view content, char separator);

/// Returns the number of cells up to the last that is not empty.
std::size_t filled_width(const Words& cells);

/// A comma is a decimal mark only where semicolons or tabs part the cells.
inline bool allows_decimal_comma(char separator) { return separator == ';' || separator == '\t'; }
/// Reads a number such as `-24,5`, and nothing else.
std::optional<double> decimal_comma_number(std::string_view cell);
bool is_number(std::string_view cell, char separator);

/// Returns the separator that gives the line the most numbers.
char likeliest_separator(std::string_view content);

}  // namespace startile::formats
