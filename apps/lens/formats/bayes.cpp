#include <fmt/format.h>

#include <algorithm>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/lens/formats/bayes.hpp>
#include <startile/apps/lens/formats/bayes_columns.hpp>
#include <startile/apps/lens/formats/tables/cells.hpp>
#include <startile/apps/lens/formats/tables/table.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace {

constexpr Index max_chain_bytes = Index{1} << 30;

struct ColumnName {
  Index line = 0;
  std::string text;  ///< With its unit in brackets, if it has one.
};

/// A chain that went through pandas or a spreadsheet may have all its names on one line.
bool names_chain_columns(std::span<const Column> columns) {
  return std::ranges::count_if(columns, [](const Column& column) { return ChainColumns::is_column(column.text); }) >= 2;
}

/// Returns the names that Lenstool writes on a `#` line each. Comments above them are a title.
std::vector<ColumnName> names_in_comments(const Table& table) {
  std::vector<ColumnName> names;
  for (const NumberedLine& comment : table.comments()) {
    const std::string_view name = comment.text.substr(1, comment.text.find_last_not_of("\",;"));
    if (!without_blanks(name).empty()) names.push_back({comment.number, std::string(name)});
  }
  auto first = names.begin();
  while (names.end() - first > static_cast<Index>(filled_width(table.cells())) && !ChainColumns::is_column(first->text))
    ++first;
  return {first, names.end()};
}

std::vector<ColumnName> column_names(const Table& table) {
  const Heading& heading = table.heading();
  if (heading.columns.empty()) return names_in_comments(table);
  std::vector<ColumnName> names;
  for (const Column& column : heading.columns) {
    const bool has_unit_below = column.unit != column_named(column.text).unit;
    names.push_back({heading.line, has_unit_below ? fmt::format("{} ({})", column.text, column.unit) : column.text});
  }
  return names;
}

}  // namespace

std::vector<Index> evenly_spaced(Index count, Index wanted) {
  std::vector<Index> places(std::min(count, wanted));
  for (Index n = 0; n < std::ssize(places); ++n) places[n] = n * count / std::ssize(places);
  return places;
}

Chain read_bayes(const std::filesystem::path& path, ParFile& par, Index samples) {
  const Place file{path.string()};
  Table table(path, max_chain_bytes, names_chain_columns);
  const std::vector<ColumnName> names = column_names(table);
  ChainColumns columns(par);
  for (const ColumnName& name : names) columns.add(name.text, {file.file, name.line});
  columns.finish(file);

  std::vector<NumberedLine> rows;
  while (table.next()) {
    if (const std::size_t count = filled_width(table.cells()); count != names.size())
      table.place().refuse(fmt::format("the row has {} values, and the heading names {} columns", count, names.size()));
    rows.push_back(table.row());
  }
  if (rows.empty()) file.refuse("it has no sample");
  const Index most = lens::max_halos_in_all / std::ssize(par.model.halos);
  if (std::min(std::ssize(rows), samples) > most)
    file.refuse(fmt::format("at most {} samples of this model fit in one job: give {}", most, parameter("samples")));

  Chain chain;
  const auto value_of = [&](std::size_t column) { return table.number(column, names[column].text); };
  for (const Index row : evenly_spaced(std::ssize(rows), samples)) {
    table.revisit(rows[row]);
    chain.models.push_back(columns.sample(value_of, table.place(), chain.redshifts.emplace_back()));
  }
  par.files.push_back(path);
  return chain;
}

}  // namespace startile::formats
