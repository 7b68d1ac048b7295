#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/lens/formats/catalogue.hpp>
#include <startile/apps/lens/formats/points.hpp>
#include <startile/runtime/detail/system/host.hpp>
#include <startile/runtime/detail/system/json_writer.hpp>
#include <utility>

namespace startile::formats {

std::vector<lens::Point> read_points(const std::filesystem::path& path, const lens::Model& model, bool in_degrees,
                                     std::optional<double> z_source, std::vector<std::string>& warnings) {
  constexpr Index max_bytes = Index{1} << 30;
  // Each rank holds every point and its results.
  const Index most =
      detail::usable_memory_bytes() / 4 / static_cast<Index>(sizeof(lens::Point) + lens::map_count * sizeof(double));
  std::vector columns{Quantity::x, Quantity::y};
  if (!z_source) columns.push_back(Quantity::z);
  Catalogue rows(
      path, model,
      {{z_source ? "x y" : "x y redshift", columns, columns}, Catalogue::Kind::points, in_degrees, max_bytes});
  std::vector<lens::Point> points;
  while (rows.next()) {
    if (std::ssize(points) == most)
      rows.place().refuse(fmt::format("the memory holds only {} points: split the list", most));
    const double z = z_source ? *z_source : rows.source_redshift();
    if (z < 0) rows.place().refuse("the redshift is negative: drop the rows that have none, or give them 0");
    points.push_back({rows.position().x_arcsec, rows.position().y_arcsec, z});
  }
  if (points.empty()) warnings.push_back(path.string() + " lists no point");
  return points;
}

void write_points(std::span<const lens::Point> points, std::vector<std::string> names, std::span<const double> values,
                  bool as_json, const std::function<void(std::string_view)>& write) {
  names.insert(names.begin(), {"x", "y"});
  const auto at = [&](std::size_t p, std::size_t column) {
    return column == 0   ? points[p].x_arcsec
           : column == 1 ? points[p].y_arcsec
                         : values[(column - 2) * points.size() + p];
  };
  if (as_json) {
    for (std::string& name : names) name = fmt::format(R"("{}")", name);  // The maps' names need no escaping.
    detail::JsonWriter json(write);
    json.key("points").open('[');
    for (std::size_t p = 0; p < points.size(); ++p) {
      json.line().open('{');
      for (std::size_t column = 0; column < names.size(); ++column)
        json.raw(names[column]).colon().value(at(p, column));
      json.close();
    }
    return write(json.line().finish());
  }
  std::string text = fmt::format("# {}\n", fmt::join(names, " "));
  for (std::size_t p = 0; p < points.size(); ++p) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      const double value = at(p, column);
      std::array<char, 32> digits;  // A double takes at most 24. No NaN is printed with a sign.
      text.append(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), std::isnan(value) ? NAN : value));
      text += column + 1 < names.size() ? ' ' : '\n';
    }
    if (text.size() > 1 << 20) write(std::exchange(text, {}));
  }
  write(text);
}

}  // namespace startile::formats
