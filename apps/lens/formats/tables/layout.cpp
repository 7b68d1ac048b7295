#include <fmt/format.h>

#include <algorithm>
#include <startile/apps/lens/formats/tables/cells.hpp>
#include <startile/apps/lens/formats/tables/layout.hpp>

namespace startile::formats {

namespace {

Quantity in_frame(Quantity quantity, bool in_degrees) {
  if (!in_degrees) return quantity;
  return quantity == Quantity::x ? Quantity::ra : quantity == Quantity::y ? Quantity::dec : quantity;
}

bool has_position(std::span<const Column> columns, bool in_degrees) {
  return find_column(columns, in_frame(Quantity::x, in_degrees)) &&
         find_column(columns, in_frame(Quantity::y, in_degrees));
}

/// Returns the unit in which a quantity is read, or nothing if any will do.
std::optional<std::string_view> unit_of(Quantity quantity, bool in_degrees) {
  using enum Quantity;
  if (quantity == x || quantity == y) return in_degrees ? "deg" : "arcsec";
  if (quantity == angle) return "deg";
  if (quantity == core || quantity == cut) return "kpc";
  if (quantity == v_disp) return "km/s";
  if (quantity == z || quantity == ellipticity) return "";
  return std::nullopt;
}

/// Whether a comment reads as a list of the first columns, or of all of them, and not as a remark.
bool lists_columns(std::span<const Column> names, std::size_t width) {
  const auto is_position = [](const Column& name) {
    return name.quantity >= Quantity::x && name.quantity <= Quantity::dec;
  };
  if (!names_a_position(names)) {
    const auto starts_with = [&](std::string_view name) { return lower_case(names[0].text) == name; };
    return names.size() == width && width >= 3 && (starts_with("id") || starts_with("name") || starts_with("number"));
  }
  const auto position = std::ranges::find_if(names, is_position);
  const Index unknown = std::count_if(names.begin(), position, [](const Column& name) { return !name.quantity; });
  return is_position(position[1]) && (unknown == 0 || (unknown == 1 && names.size() <= width));
}

/// Whether the second name is the first with a y for the x at its start or end, as in `xc yc` and `dx dy`.
bool are_x_and_y(std::string_view first, std::string_view second) {
  const std::string x = lower_case(first);
  const std::string y = lower_case(second);
  return (x.starts_with('x') && y == 'y' + x.substr(1)) || (x.ends_with('x') && y == x.substr(0, x.size() - 1) + 'y');
}

bool names_row_labels(std::string_view word) {
  constexpr std::array<std::string_view, 9> names{"id", "idx", "index", "label", "n", "name", "no", "num", "number"};
  return std::ranges::find(names, lower_case(word)) != names.end();
}

}  // namespace

Layout::Layout(const Table& table, const UsualColumns& usual, bool prefers_degrees)
    : table_(table), usual_(usual), first_width_(filled_width(table.cells())) {
  for (const Quantity quantity : usual.needed) at_[static_cast<std::size_t>(quantity)] = usual_place(quantity);
  if (!table.heading().columns.empty()) {
    follow_heading(prefers_degrees);
  } else if (first_width_ > 0) {
    for (const NumberedLine& comment : table.comments())
      check_comment(comment.text, {table.place().file, comment.number});
  }
  least_width_ = std::ranges::max(at_) + 1;
  first_row_goes_on_ = table.peek(least_width_).has_value();
}

std::size_t Layout::usual_place(Quantity quantity) const {
  return std::ranges::find(usual_.order, quantity) - usual_.order.begin();
}

void Layout::follow_heading(bool prefers_degrees) {
  const std::vector<Column>& columns = table_.heading().columns;
  const Place place{table_.place().file, table_.heading().line};
  if (!names_a_position(columns)) place.refuse("a heading must name x and y in arcsec, or RA and Dec in degrees");
  names_degrees_ = has_position(columns, prefers_degrees) ? prefers_degrees : !prefers_degrees;
  std::vector<Quantity> unnamed;
  for (const Quantity quantity : usual_.needed) {
    const auto found = find_column(columns, in_frame(quantity, names_degrees_));
    if (!found) {
      unnamed.push_back(quantity);
      continue;
    }
    const Column& name = columns[*found];
    if (std::ranges::count_if(columns,
                              [&](const Column& c) { return c.quantity == name.quantity && c.rank == name.rank; }) > 1)
      place.refuse(fmt::format("the heading has two columns called {}: rename one", in_quotes(name.text)));
    is_usual_ = is_usual_ && *found == usual_place(quantity);
    at_[static_cast<std::size_t>(quantity)] = *found;
  }
  // In Lenstool's own order of columns, a name that we do not know, such as a filter's for `mag`, keeps its place.
  const bool is_lenstool_order = is_usual_ && usual_.order.size() > 3;
  for (const Quantity quantity : unnamed) {
    const std::size_t c = usual_place(quantity);
    if (is_lenstool_order && c < columns.size() && !columns[c].quantity) continue;
    place.refuse(quantity == Quantity::z ? "the heading names no redshift: call that column z, zs, zspec or redshift"
                                         : fmt::format("the heading names no column `{}`", name_of(quantity)));
  }
}

void Layout::check_units(bool in_degrees) const {
  const Heading& heading = table_.heading();
  if (heading.columns.empty()) return;
  const auto check = [&](Quantity quantity, const std::string& unit) {
    const std::optional<std::string_view> used = unit_of(quantity, in_degrees);
    if (!used || unit.empty() || unit == *used || (used->empty() && !is_known_unit(unit))) return;
    Place{table_.place().file, heading.line}.refuse(
        fmt::format("the unit of {} is {}, but the column is read {}{}: convert it",
                    in_quotes(heading.columns[(*this)[quantity]].text), in_quotes(unit),
                    used->empty() ? "as a pure number" : "in ", *used));
  };
  for (const Quantity quantity : usual_.needed) check(quantity, heading.columns[(*this)[quantity]].unit);
  // Among units that are not in line with the names, those of the position come first.
  int checked = 0;
  for (const std::string& unit : heading.loose_units) {
    if (is_known_unit(unit) && unit != "mag" && checked++ < 2) check(Quantity::x, unit);
  }
}

void Layout::check_row() const {
  const Words& cells = table_.cells();
  const Heading& heading = table_.heading();
  if (cells.size() < least_width_) {
    table_.place().refuse(
        heading.columns.empty()
            ? fmt::format("a row needs `{}`, and this has {} columns; a heading may name others", usual_.text,
                          cells.size())
            : fmt::format("the row has {} cells, and the heading has {} names", cells.size(), heading.columns.size()));
  }
  if (first_row_goes_on_ && cells.size() == least_width_ && table_.row_ends_the_file()) {
    table_.place().refuse("the file seems to be cut short: its last row lacks a column and a line end");
  }
  const std::size_t names = heading.columns.size();
  if (names == 0 || (filled_width(cells) <= names && cells.size() >= names)) return;
  const bool is_short = cells.size() < names;
  if (is_short ? is_usual_ || !table_.is_parted_by_blanks()
               : is_usual_ && heading.is_comment && table_.is_parted_by_blanks())
    return;
  // The cells are paired with the names from the left, unless pairing them from the right gives a position too.
  const Index shift = static_cast<Index>(filled_width(cells)) - static_cast<Index>(names);
  for (const Quantity quantity : {Quantity::x, Quantity::y}) {
    const Index column = static_cast<Index>((*this)[quantity]) + shift;
    if (column < 0 || !table_.peek(column)) return;
  }
  table_.place().refuse(fmt::format("the row has {} cells, and the heading has {} names: give each column one name",
                                    filled_width(cells), names));
}

void Layout::check_comment(std::string_view comment, const Place& place) const {
  if (comment.find_first_not_of("#0123456789+-.eE,; \t") == std::string_view::npos) return;  // A row that is left out.
  const std::vector<Column> names = columns_in(comment, names_a_position);
  if (!lists_columns(names, first_width_)) return check_remark(comment, place);
  const bool in_degrees = has_position(names, names_degrees_) ? names_degrees_ : !names_degrees_;
  for (const Quantity quantity : usual_.needed) {
    const std::size_t column = (*this)[quantity];
    const Quantity meant = in_frame(quantity, in_degrees);
    const auto named = find_column(names, meant);
    const std::optional<Quantity> there = column < names.size() ? names[column].quantity : std::nullopt;
    if (named ? *named == column : !there || there == quantity) continue;
    place.refuse(fmt::format(
        "this comment does not have `{}` in column {}, where it is read: above the rows, give each of the {} columns "
        "one name, with x and y or RA and Dec for the position",
        name_of(quantity), column + 1, first_width_));
  }
}

void Layout::check_remark(std::string_view comment, const Place& place) const {
  std::string text(comment);
  std::ranges::replace_if(
      text, [](char c) { return c == '#' || c == ',' || c == ';'; }, ' ');
  const Words words = split_words(text);
  const std::size_t x = (*this)[Quantity::x];
  const std::size_t y = (*this)[Quantity::y];
  for (std::size_t n = 0; n + 1 < words.size(); ++n) {
    const bool is_x_first = are_x_and_y(words[n], words[n + 1]);
    if (!is_x_first && !are_x_and_y(words[n + 1], words[n])) continue;
    const bool follows_label = n > 0 && names_row_labels(words[n - 1]);
    if (n > 0 && !follows_label) continue;
    if (is_x_first != (x < y) || (follows_label && std::min(x, y) == 0 && first_width_ > 2)) {
      place.refuse(fmt::format(
          "this comment lists the columns in another order than they are read: above the rows, give each of the {} "
          "columns one name, with x and y or RA and Dec for the position",
          first_width_));
    }
    const std::string unit =
        n + 3 < words.size() && words[n + 2] == "in" ? unit_named(words[n + 3]) : column_named(words[n]).unit;
    if (is_known_unit(unit) && unit != "arcsec" && unit != "deg")
      place.refuse(fmt::format("this comment gives the position in {}: convert it to arcsec or degrees", unit));
  }
}

}  // namespace startile::formats
