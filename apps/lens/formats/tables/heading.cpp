#include <algorithm>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/lens/formats/tables/cells.hpp>
#include <startile/apps/lens/formats/tables/heading.hpp>

namespace startile::formats {

namespace {

bool is_word_of_a_sentence(std::string_view word) {
  constexpr std::array<std::string_view, 11> words{"and", "are", "at",  "for", "from", "in",
                                                   "is",  "of",  "the", "to",  "with"};
  return std::ranges::find(words, lower_case(word)) != words.end();
}

/// Returns a comment without its marks, and without a label such as `Columns:`.
std::string_view text_of(std::string_view comment) {
  comment.remove_prefix(std::min(comment.size(), comment.find_first_not_of('#')));
  if (comment.ends_with('"') && std::ranges::count(comment, '"') == 1) comment.remove_suffix(1);
  std::string_view rest = comment;
  return take_word(rest).ends_with(':') ? rest : comment;
}

bool fits(std::size_t names, const Words& cells) { return names >= filled_width(cells) && names <= cells.size(); }

/// R numbers its rows, unless they have labels, and gives that column no name.
bool lacks_first_name(std::span<const Column> columns, const Words& cells, char separator) {
  if (cells.size() != columns.size() + 1 || cells.back().empty()) return false;
  const std::size_t x = find_column(columns, Quantity::x).value_or(find_column(columns, Quantity::ra).value_or(0));
  return is_number(cells.front(), separator) || !is_number(cells[x], separator);
}

/// SExtractor writes a line such as `#  2 ALPHA_J2000  Right ascension  [deg]` for each column.
Heading numbered_heading(const std::deque<NumberedLine>& comments) {
  Heading heading{{}, 0, true};
  for (const NumberedLine& comment : comments) {
    const Words words = split_words(comment.text.substr(1));
    if (words.size() < 2 || to_number(words[0]) != static_cast<double>(heading.columns.size() + 1) ||
        to_number(words[1]))
      continue;
    if (heading.columns.empty()) heading.line = comment.number;
    heading.columns.push_back(column_named(words[1]));
    if (words.back().starts_with('[')) heading.columns.back().unit = unit_named(words.back());
  }
  return heading;
}

}  // namespace

std::vector<Column> columns_in(std::string_view line, char separator) {
  Words cells = cells_of(line, separator);
  cells.resize(filled_width(cells));
  std::vector<Column> columns;
  for (const std::string_view cell : cells) {
    if (separator == ' ' && is_word_of_a_sentence(cell)) return {};
    if (separator == ' ' && !columns.empty() && (cell.starts_with('(') || cell.starts_with('['))) {
      if (columns.back().unit.empty()) columns.back() = column_named(columns.back().text + ' ' + std::string(cell));
    } else {
      columns.push_back(column_named(cell));
    }
  }
  return columns;
}

std::vector<Column> columns_in(std::string_view line, HeadingTest test) {
  if (line.starts_with('#')) line = text_of(line);
  std::vector<Column> columns;
  for (const char separator : separators) {
    if (separator != ' ' && line.find(separator) == std::string_view::npos) continue;
    columns = columns_in(line, separator);
    if (test(columns)) break;
  }
  return columns;
}

bool is_dashes(std::string_view line) { return line.find_first_not_of("-=_+:|;,\t \"") == std::string_view::npos; }

bool is_units(std::string_view line) {
  return std::ranges::any_of(separators, [&](char separator) {
    const Words cells = cells_of(line, separator);
    return std::ranges::none_of(cells, [](auto cell) { return cell.find_first_of("0123456789") <= 1; }) &&
           std::ranges::any_of(cells, [](auto cell) { return is_known_unit(unit_named(cell)); });
  });
}

void add_units(std::string_view line, Heading& heading) {
  std::vector<Column>& columns = heading.columns;
  for (const char separator : separators) {
    if (separator != ' ' && line.find(separator) == std::string_view::npos) continue;
    const Words cells = cells_of(line, separator);
    const bool is_in_line = fits(columns.size(), cells);
    if (!is_in_line && separator == '\t') continue;
    for (std::size_t c = 0; c < cells.size(); ++c) {
      const std::string unit = unit_named(cells[c]);
      if (!unit.empty()) (is_in_line ? columns[c].unit : heading.loose_units.emplace_back()) = unit;
    }
    return;
  }
}

char line_up(std::string_view names, std::string_view first_row, HeadingTest test, Heading& heading) {
  char of_rows = likeliest_separator(first_row);
  for (const char separator : separators) {
    heading.columns = columns_in(names, separator);
    if (!test(heading.columns)) continue;
    // Tabs may be there to align the columns, and then they come in runs, or the rows have other numbers of them.
    if (separator == '\t' && (without_blanks(names).find("\t\t") != std::string_view::npos ||
                              !fits(heading.columns.size(), cells_of(first_row, '\t')))) {
      if (test(columns_in(names, ' '))) continue;
    }
    if (separator != ' ' && first_row.find(separator) != std::string_view::npos) of_rows = separator;
    break;
  }
  if (without_blanks(names).starts_with('"') && without_blanks(first_row).starts_with('"') &&
      lacks_first_name(heading.columns, cells_of(first_row, of_rows), of_rows))
    heading.columns.insert(heading.columns.begin(), Column{});
  return of_rows;
}

Heading heading_in_comments(const std::deque<NumberedLine>& comments, const Words& cells, HeadingTest test) {
  for (auto comment = comments.rbegin(); comment != comments.rend(); ++comment) {
    for (const char separator : separators) {
      const std::string_view text = text_of(comment->text);
      if (separator != ' ' && text.find(separator) == std::string_view::npos) continue;
      Heading heading{columns_in(text, separator), comment->number, true};
      if (!fits(heading.columns.size(), cells) || !test(heading.columns)) continue;
      for (auto below = comment.base(); below != comments.end(); ++below) {
        const std::string_view units = text_of(below->text);
        if (is_dashes(units)) continue;
        if (is_units(units) && !columns_in(units, ' ').empty()) add_units(units, heading);
        break;
      }
      return heading;
    }
  }
  Heading numbered = numbered_heading(comments);
  const auto is_known = [](const Column& column) { return column.quantity.has_value(); };
  return fits(numbered.columns.size(), cells) && std::ranges::any_of(numbered.columns, is_known) ? numbered : Heading{};
}

void add_ecsv_units(const std::deque<NumberedLine>& comments, Heading& heading) {
  constexpr std::string_view opening = "# - {name: ";
  constexpr std::string_view unit_key = "unit: ";
  for (const NumberedLine& comment : comments) {
    if (!comment.text.starts_with(opening)) continue;
    const Words fields = split_fields(comment.text.substr(opening.size()), ',');
    const auto column = std::ranges::find(heading.columns, fields[0], &Column::text);
    if (column != heading.columns.end() && fields.size() > 1 && fields[1].starts_with(unit_key))
      column->unit = unit_named(fields[1].substr(unit_key.size()));
  }
}

}  // namespace startile::formats
