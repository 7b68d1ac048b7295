#include <fmt/format.h>

#include <algorithm>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/lens/formats/tables/cells.hpp>
#include <startile/apps/lens/formats/tables/table.hpp>
#include <utility>

namespace startile::formats {

namespace {

/// A spreadsheet saves an empty row as its separators alone.
bool has_no_cell(std::string_view content) {
  return without_blanks(content).find_first_not_of(",; \t\"") == std::string_view::npos;
}

/// Returns the separator that Excel's line `sep=;` names.
std::optional<char> announced_separator(std::string_view content) {
  if (content.starts_with('"')) content.remove_prefix(1);
  if (content.size() < 5 || lower_case(content.substr(0, 4)) != "sep=") return std::nullopt;
  return content[4];
}

bool is_label_of_a_total(std::string_view cell) {
  if (cell.size() < 3 || cell.front() <= '9') return false;
  const std::string label = lower_case(cell.substr(0, cell.find(':')));
  constexpr std::array<std::string_view, 7> labels{"total",   "totals", "grand total", "sum",
                                                   "average", "mean",   "median"};
  return std::ranges::find(labels, label) != labels.end();
}

/// A row has two numbers side by side, unless the table has one column.
bool looks_like_a_row(std::string_view content) {
  const char separator = likeliest_separator(content);
  Words cells = cells_of(content, separator);
  std::erase(cells, "");
  if (cells.size() == 1) return is_number(cells[0], separator);
  return std::ranges::adjacent_find(cells, [&](std::string_view left, std::string_view right) {
           return is_number(left, separator) && is_number(right, separator);
         }) != cells.end();
}

/// With no heading below it, a line counts as a title only if it cannot be a faulty row or a heading of unknown names.
bool can_only_be_a_title(std::string_view content, const Words& first_row) {
  if (is_dashes(content)) return true;
  const auto starts_as_a_number = [](std::string_view cell) { return cell.find_first_of("0123456789") <= 1; };
  const auto is_a_name = [](std::string_view cell) { return column_named(cell).quantity.has_value(); };
  const bool is_sentence = columns_in(content, ' ').empty();
  return !first_row.empty() && std::ranges::none_of(separators, [&](char separator) {
    const Words cells = cells_of(content, separator);
    const std::size_t width = filled_width(cells);
    if (2 * static_cast<std::size_t>(std::ranges::count_if(cells, starts_as_a_number)) >= width) return true;
    return !is_sentence && (width == filled_width(first_row) || std::ranges::count_if(cells, is_a_name) >= 2);
  });
}

}  // namespace

Table::Table(const std::filesystem::path& path, Index max_bytes, HeadingTest is_heading, CommentReader on_comment)
    : file_(path, max_bytes), on_comment_(std::move(on_comment)), place_(file_.place()) {
  read_above_rows(is_heading);
}

bool Table::next_line() {
  while (file_.next()) {
    place_.line = file_.place().line;
    if (file_.line().size() > max_line_bytes)
      place_.refuse(fmt::format("the line is longer than the limit of {} MiB", max_line_bytes >> 20));
    const auto [content, comment] = parts_of(file_.line());
    content_ = content;
    if (!has_no_cell(content)) return true;
    if (comment.empty()) continue;
    if (on_comment_) on_comment_(comment, place_);
    if (has_begun_) continue;
    comments_.push_back({place_.line, comment});
    if (comments_.size() > max_columns) comments_.pop_front();
  }
  content_ = {};
  return false;
}

void Table::read_above_rows(HeadingTest is_heading) {
  std::optional<char> announced;
  std::vector<NumberedLine> titles;
  Words unit_rows;
  while (next_line() && !looks_like_a_row(content_) && titles.size() + unit_rows.size() < max_title_lines) {
    if (const auto separator = announced_separator(content_); separator && heading_text_.empty()) {
      announced = separator;
    } else if (is_heading(columns_in(content_, is_heading))) {
      heading_text_ = content_;
      heading_.line = place_.line;
    } else if (heading_text_.empty()) {
      titles.push_back(row());
    } else if (is_dashes(content_) || is_units(content_)) {
      unit_rows.push_back(content_);
    } else {
      break;
    }
  }

  separator_ =
      heading_text_.empty() ? likeliest_separator(content_) : line_up(heading_text_, content_, is_heading, heading_);
  if (announced && content_.find(*announced) != std::string_view::npos) separator_ = *announced;
  const Words by_tabs = cells_of(content_, '\t');
  const bool has_gaps =
      std::count(by_tabs.begin(), by_tabs.begin() + static_cast<Index>(filled_width(by_tabs)), "") > 0;
  if (!has_gaps || (heading_.columns.size() >= filled_width(by_tabs) && heading_.columns.size() <= by_tabs.size()))
    cells_between_tabs_ = by_tabs.size();
  if (!content_.empty()) split();

  if (heading_text_.empty()) {
    heading_ = heading_in_comments(comments_, cells_, is_heading);
    for (const NumberedLine& title : titles) {
      if (title.number < heading_.line) continue;
      if (!heading_.columns.empty() && is_units(title.text)) {
        unit_rows.push_back(title.text);
      } else if (!can_only_be_a_title(title.text, cells_)) {
        Place{place_.file, title.number}.refuse(
            in_quotes(without_blanks(title.text)) +
            " is neither a row of numbers nor a heading with known names: correct it, or put a # before a title");
      }
    }
  }
  add_ecsv_units(comments_, heading_);
  for (const std::string_view units : unit_rows) add_units(units, heading_);
}

void Table::split() {
  is_parted_by_blanks_ = separator_ == ' ' || content_.find(separator_) == std::string_view::npos;
  if (!is_parted_by_blanks_) split_cells(content_, separator_, cells_);
  if (separator_ == '\t' && !is_parted_by_blanks_) {
    // Typed tables mix tabs and blanks freely. Only a heading shows that a cell may hold a blank.
    const auto has_blank = [](std::string_view cell) { return cell.find(' ') != std::string_view::npos; };
    is_parted_by_blanks_ =
        cells_.size() != cells_between_tabs_ || (heading_text_.empty() && std::ranges::any_of(cells_, has_blank));
  }
  if (is_parted_by_blanks_) split_cells(content_, ' ', cells_);
}

bool Table::next() {
  if (!std::exchange(has_begun_, true)) return !content_.empty();
  do {
    if (!next_line()) return false;
  } while (content_ == heading_text_);  // Files that were joined repeat their heading.
  split();
  if (!cells_.empty() && is_label_of_a_total(cells_[0]))
    place_.refuse(fmt::format("the row {} sums up the others: remove it", in_quotes(cells_[0])));
  return true;
}

void Table::revisit(const NumberedLine& row) {
  place_.line = row.number;
  content_ = row.text;
  split();
}

bool Table::row_ends_the_file() const {
  return content_.data() + content_.size() == file_.text().data() + file_.text().size();
}

bool Table::has_decimal_commas() const { return allows_decimal_comma(separator_); }

std::optional<double> Table::peek(std::size_t column) const {
  if (column >= cells_.size()) return std::nullopt;
  const std::optional<double> value = to_number(cells_[column]);
  return value || !has_decimal_commas() ? value : decimal_comma_number(cells_[column]);
}

double Table::number(std::size_t column, std::string_view what) {
  const std::string_view cell = cells_[column];
  if (!has_decimal_commas()) return place_.number(cell, what);
  const std::optional<double> with_comma = decimal_comma_number(cell);
  if (with_comma) line_with_comma_ = place_.line;
  if (cell.find('.') != std::string_view::npos) line_with_point_ = place_.line;
  const double value = with_comma ? *with_comma : place_.number(cell, what);
  if (line_with_comma_ > 0 && line_with_point_ > 0) {
    place_.refuse(fmt::format(
        "line {} has a comma in a number and line {} a point, so one of them may group thousands: use one decimal mark",
        line_with_comma_, line_with_point_));
  }
  return value;
}

}  // namespace startile::formats
