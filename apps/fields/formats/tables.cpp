// CSV and the aligned table, which have the same rows.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/fields/formats/tables.hpp>
#include <startile/apps/formats/text.hpp>
#include <utility>

namespace startile::formats {

using namespace fields;

namespace {

using Row = std::vector<std::string>;
enum class Rows { totals, planes, bins };

/// The columns from `field` on.
class Columns {
 public:
  Columns(const Request& request, Rows rows, bool is_csv, bool has_coordinates)
      : request_(request), rows_(rows), is_csv_(is_csv), has_coordinates_(has_coordinates && rows == Rows::planes) {}

  [[nodiscard]] Row heading() const {
    if (rows_ == Rows::bins) return {"field", "lo", "hi", "count"};
    Row row{"field"};
    if (rows_ == Rows::planes) row.emplace_back(1, "xyz"[axis()]);
    row.insert(row.end(), {"count", "nan", "inf"});
    for (const Op op : request_.ops) row.emplace_back(name_of(op));
    for (const std::string what : {"min", "max", "nan"}) {
      if (request_.where && is_csv_) row.insert(row.end(), {what + "_x", what + "_y", what + "_z"});
      if (request_.where && !is_csv_) row.push_back(what + " at");
    }
    if (has_coordinates_) row.emplace_back("coordinate");
    return row;
  }

  /// Calls `visit(Row)` for each. Its first cell is the quantity's name, as it is.
  template <class Visit>
  void for_rows(const Result& result, Visit visit) const {
    for (const Quantity& quantity : result.quantities) {
      if (rows_ == Rows::totals) visit(row_of({quantity.name}, quantity, quantity.total));
      for (Index n = 0; rows_ == Rows::planes && n < std::ssize(quantity.profile); ++n)
        visit(row_of({quantity.name, std::to_string(result.box.first[axis()] + n)}, quantity, quantity.profile[n],
                     result.coordinates.empty() ? "" : number(result.coordinates[n])));
      const Histogram& histogram = quantity.histogram;
      const Index bins = std::ssize(histogram.counts);
      std::string low = number(-HUGE_VAL);
      for (Index n = -1; rows_ == Rows::bins && n <= bins; ++n) {
        const std::string high = number(n == bins ? HUGE_VAL : histogram.edge(n + 1));
        const Index count = n < 0 ? histogram.below : n == bins ? histogram.above : histogram.counts[n];
        visit(Row{quantity.name, std::exchange(low, high), high, std::to_string(count)});
      }
    }
  }

 private:
  [[nodiscard]] int axis() const { return request_.profile.value_or(0); }
  [[nodiscard]] std::string number(double value) const {
    return is_csv_ ? shortest(value) : fmt::format("{:.6g}", value);
  }

  [[nodiscard]] Row row_of(Row row, const Quantity& quantity, const Statistics& s,
                           const std::string& coordinate = "") const {
    for (const Index count : {s.count, s.nan, s.inf}) row.push_back(std::to_string(count));
    for (const Op op : request_.ops) row.push_back(has_op(quantity, op) ? number(s[op]) : is_csv_ ? "" : "-");
    for (const std::optional<Triple>& cell : {s.min_at, s.max_at, s.nan_at}) {
      if (request_.where) row.push_back(cell ? fmt::format("{}", fmt::join(*cell, ",")) : is_csv_ ? ",," : "-");
    }
    if (has_coordinates_) row.push_back(coordinate);
    if (!is_csv_ && s.nan + s.inf > 0)
      row.emplace_back(s.inf == 0 ? "<- NaN" : s.nan == 0 ? "<- Inf" : "<- NaN and Inf");
    return row;
  }

  const Request& request_;
  Rows rows_;
  bool is_csv_;
  bool has_coordinates_;
};

/// Passes on what has gathered, once it is worth a call.
void add_line(std::string& text, const std::string& line, const TextSink& write) {
  (text += line) += '\n';
  if (text.size() > 1 << 20) write(std::exchange(text, {}));
}

void add_aligned(std::string& text, const Columns& columns, const Result& result, const TextSink& write) {
  const Row heading = columns.heading();
  std::vector<std::size_t> widths(heading.size() + 1);
  const auto measure = [&](const Row& row) {
    for (std::size_t n = 0; n < heading.size(); ++n) widths[n] = std::max(widths[n], row[n].size());
  };
  const auto add = [&](const Row& row) {
    std::string line = fmt::format("{:<{}}", on_one_line(row[0]), widths[0]);
    for (std::size_t n = 1; n < row.size(); ++n) line += fmt::format("  {:>{}}", row[n], widths[n]);
    add_line(text, line, write);
  };
  measure(heading);
  columns.for_rows(result, measure);
  add(heading);
  columns.for_rows(result, add);
}

}  // namespace

void write_csv(const Findings& findings, const TextSink& write) {
  const Request& request = findings.request;
  const Columns columns(
      request,
      request.histogram.bins > 0 ? Rows::bins
      : request.profile          ? Rows::planes
                                 : Rows::totals,
      true, std::ranges::any_of(findings.results, [](const Result& one) { return !one.coordinates.empty(); }));
  write(fmt::format("source,time,{}\n", fmt::join(columns.heading(), ",")));
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    const StoredSnapshot& stored = findings.snapshots[n];
    const std::string start = csv_text(stored.source) + ',' + (stored.time ? shortest(*stored.time) : "");
    std::string text;
    columns.for_rows(findings.results[n], [&](Row row) {
      row[0] = csv_text(row[0]);
      add_line(text, fmt::format("{},{}", start, fmt::join(row, ",")), write);
    });
    write(text);
  }
}

void write_table(const Findings& findings, const TextSink& write) {
  const Request& request = findings.request;
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    const StoredSnapshot& stored = findings.snapshots[n];
    const Result& result = findings.results[n];
    std::string text =
        fmt::format("{}{}: {} cells", n > 0 ? "\n" : "", on_one_line(stored.source), fmt::join(result.box.size, " x "));
    if (result.box.size != stored.snapshot.grid.size) text += fmt::format(" from {}", fmt::join(result.box.first, ","));
    if (stored.time) text += fmt::format(", time {:.6g}", *stored.time);
    if (result.weights == Weights::volume) {
      text += ", averages over volume";
    } else if (!stored.snapshot.grid.system || !stored.snapshot.grid.is_even()) {
      text += ", averages over cells";
    }
    for (const Rows rows : {Rows::totals, Rows::planes, Rows::bins}) {
      if ((rows == Rows::planes && !request.profile) || (rows == Rows::bins && request.histogram.bins == 0)) continue;
      add_aligned(text += '\n', Columns(request, rows, false, !result.coordinates.empty()), result, write);
    }
    write(text);
  }
}

}  // namespace startile::formats
