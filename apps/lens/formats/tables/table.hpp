// The one reader of text tables, as people, programs and spreadsheets save them.
#pragma once

#include <functional>
#include <startile/apps/lens/formats/tables/heading.hpp>

namespace startile::formats {

/// Reads a table row by row. Blanks, tabs, commas, semicolons or bars part its cells, and # starts a comment. Above the
/// rows may stand Excel's `sep=` line, titles, a heading with or without a #, and rows of units and dashes.
class Table {
 public:
  /// Takes a line that is only a comment, from its #.
  using CommentReader = std::function<void(std::string_view comment, const Place& place)>;

  /// Reads up to the first row, whose cells can then be looked at.
  Table(const std::filesystem::path& path, Index max_bytes, HeadingTest is_heading, CommentReader on_comment = {});
  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;
  ~Table() = default;

  [[nodiscard]] const Heading& heading() const { return heading_; }
  /// The comments above the first row, or the last `max_columns` of them.
  [[nodiscard]] const std::deque<NumberedLine>& comments() const { return comments_; }

  /// Moves to the next row, which is the first on the first call. False at the end.
  bool next();
  /// Goes back to a row that `row()` returned.
  void revisit(const NumberedLine& row);
  [[nodiscard]] NumberedLine row() const { return {place_.line, content_}; }
  [[nodiscard]] const Place& place() const { return place_; }
  /// Empty before the first `next()` if the table has no row.
  [[nodiscard]] const Words& cells() const { return cells_; }
  /// Whether blanks part this row, so that an empty cell leaves no trace.
  [[nodiscard]] bool is_parted_by_blanks() const { return is_parted_by_blanks_; }
  /// Whether not even a line end follows this row.
  [[nodiscard]] bool row_ends_the_file() const;
  [[nodiscard]] bool has_decimal_commas() const;

  /// Returns nothing unless the row has a number in this column.
  [[nodiscard]] std::optional<double> peek(std::size_t column) const;
  /// Refuses a cell that is not a number, calling it `what`, and a table that mixes decimal points and commas.
  double number(std::size_t column, std::string_view what);

  static constexpr std::size_t max_columns = 1 << 14;
  static constexpr std::size_t max_line_bytes = 1 << 20;
  static constexpr std::size_t max_title_lines = 100;

 private:
  /// Moves to the next line that has a cell, and hands on the comments before it.
  bool next_line();
  void read_above_rows(HeadingTest is_heading);
  void split();

  TextFile file_;
  CommentReader on_comment_;
  Place place_;
  Heading heading_;
  std::string_view heading_text_;  ///< Of a heading with no #.
  std::deque<NumberedLine> comments_;
  char separator_ = ' ';
  std::size_t cells_between_tabs_ = 0;  ///< A row with another count is aligned by its tabs, and not parted by them.
  std::string_view content_;
  Words cells_;
  bool is_parted_by_blanks_ = true;
  bool has_begun_ = false;
  Index line_with_point_ = 0;
  Index line_with_comma_ = 0;
};

}  // namespace startile::formats
