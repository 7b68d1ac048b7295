#include <algorithm>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/lens/formats/tables/cells.hpp>

namespace startile::formats {

namespace {

/// Returns where a comment may start. A spreadsheet's error, such as #N/A, is a cell.
std::size_t next_hash(std::string_view line, std::size_t from) {
  constexpr std::array<std::string_view, 7> errors{"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"};
  std::size_t hash = line.find('#', from);
  while (hash != std::string_view::npos &&
         std::ranges::any_of(errors, [&](std::string_view error) { return line.substr(hash).starts_with(error); }))
    hash = line.find('#', hash + 1);
  return hash;
}

}  // namespace

LineParts parts_of(std::string_view line) {
  std::size_t hash = next_hash(line, 0);
  if (hash == std::string_view::npos) return {line, {}};
  const std::string_view before = without_blanks(line.substr(0, hash));
  if (before.empty() || before == "\"") return {{}, line.substr(hash)};
  if (std::ranges::count(line, '"') % 2 == 0) {
    for (std::size_t open = line.find('"'); open < hash;) {
      const std::size_t close = line.find('"', open + 1);
      if (hash < close) hash = next_hash(line, close);
      open = line.find('"', close + 1);
    }
  }
  return {line.substr(0, hash), {}};
}

void split_cells(std::string_view content, char separator, Words& cells) {
  const bool has_quotes = content.find('"') != std::string_view::npos;
  cells.clear();
  if (separator == ' ') {
    for (std::string_view word = take_word(content); !word.empty(); word = take_word(content)) cells.push_back(word);
  } else {
    for (std::size_t at = 0; at <= content.size();) {
      const std::string_view cell = content.substr(at, content.find(separator, at) - at);
      at += cell.size() + 1;
      cells.push_back(without_blanks(cell));
    }
  }
  if (!has_quotes) return;
  cells = unquoted(cells);
  std::ranges::transform(cells, cells.begin(), without_blanks);
}

Words cells_of(std::string_view content, char separator) {
  Words cells;
  split_cells(content, separator, cells);
  return cells;
}

std::size_t filled_width(const Words& cells) {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

std::optional<double> decimal_comma_number(std::string_view cell) {
  const std::size_t comma = cell.find(',');
  if (comma == std::string_view::npos || comma + 1 == cell.size()) return std::nullopt;
  std::string with_point(cell);
  with_point[comma] = '.';
  return to_number(with_point);
}

bool is_number(std::string_view cell, char separator) {
  return to_number(cell) || (allows_decimal_comma(separator) && decimal_comma_number(cell));
}

char likeliest_separator(std::string_view content) {
  char best = ' ';
  Index most = 0;
  for (const char separator : separators) {
    if (separator != ' ' && without_blanks(content).find(separator) == std::string_view::npos) continue;
    const Index numbers = std::ranges::count_if(cells_of(content, separator),
                                                [&](std::string_view cell) { return is_number(cell, separator); });
    if (numbers <= most) continue;
    most = numbers;
    best = separator;
  }
  return best;
}

}  // namespace startile::formats
