#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>
#include <startile/apps/formats/points.hpp>
#include <startile/apps/formats/potfile.hpp>

namespace startile::formats {

namespace {

constexpr Index max_points_bytes = Index{1} << 30;

/// Columns are parted by blanks, or else by semicolons or commas. A decimal comma then leaves a field that is no
/// number.
Words columns_of(std::string_view line) {
  Words words = split_words(line);
  if (words.empty() || to_number(words[0])) return words;
  for (const char separator : {';', ','}) {
    if (line.find(separator) == std::string_view::npos) continue;
    words = split_fields(line, separator);
    if (std::all_of(words.begin(), words.end(), [](std::string_view field) { return field.empty(); })) words.clear();
    break;
  }
  return words;
}

/// Only headings that leave no doubt about the columns are passed over.
bool is_heading(const Words& row, const Place& place, bool in_degrees) {
  if (row.size() < 2) return false;
  const std::string names = lower_case(row[0]) + ' ' + lower_case(row[1]);
  if (names == "ra dec" && !in_degrees) place.refuse("the columns are RA and Dec: add `--sky`");
  if (names == "x y" && in_degrees) place.refuse("the columns are x and y, but `--sky` takes RA and Dec");
  return names == "ra dec" || names == "x y";
}

}  // namespace

std::vector<lens::Point> read_points(const std::filesystem::path& path, const lens::Model& model, bool in_degrees,
                                     std::optional<double> z_source) {
  TextFile file(path, max_points_bytes);
  const Place& place = file.place();
  std::vector<lens::Point> points;
  while (file.next()) {
    const Words row = columns_of(file.content());
    if (row.empty() || (points.empty() && is_heading(row, place, in_degrees))) continue;
    if (row.size() < 2) place.refuse(fmt::format("a row needs two columns, {}", in_degrees ? "RA and Dec" : "x and y"));
    lens::Offset at{place.number(row[0], in_degrees ? "RA" : "x"), place.number(row[1], in_degrees ? "Dec" : "y")};
    if (in_degrees) at = offset_in(model, place, sky_position(place, at.x_arcsec, at.y_arcsec));
    if (std::max(std::abs(at.x_arcsec), std::abs(at.y_arcsec)) > lens::max_angle_arcsec) {
      place.refuse(fmt::format("the point is beyond {:g} arcsec", lens::max_angle_arcsec));
    }
    if (!z_source && row.size() < 3) place.refuse("`--zs column` needs a redshift in the third column");
    const double z = z_source ? *z_source : place.number(row[2], "the redshift");
    if (z < 0) place.refuse("the redshift is negative");
    points.push_back({at.x_arcsec, at.y_arcsec, z});
  }
  return points;
}

void write_points(std::span<const lens::Point> points, std::span<const double> values, bool as_json,
                  const std::function<void(std::string_view)>& write) {
  std::vector<std::string> names{"x", "y"};
  for (int map = 0; map < lens::map_count; ++map) names.emplace_back(lens::map_name(static_cast<lens::Map>(map)));
  std::vector<std::string> before;  // What precedes each column's number.
  for (const std::string& name : names) {
    const bool is_first = before.empty();
    before.push_back(as_json ? fmt::format("{}\"{}\": ", is_first ? "\n{" : ", ", name) : is_first ? "" : " ");
  }
  std::string text = as_json ? R"({"points": [)" : fmt::format("# {}\n", fmt::join(names, " "));
  for (std::size_t p = 0; p < points.size(); ++p) {
    for (std::size_t column = 0; column < names.size(); ++column) {
      const double value = column == 0   ? points[p].x_arcsec
                           : column == 1 ? points[p].y_arcsec
                                         : values[(column - 2) * points.size() + p];
      text += before[column];
      fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}"), value);
    }
    text += !as_json ? "\n" : p + 1 < points.size() ? "}," : "}";
    if (text.size() > 1 << 20) write(std::exchange(text, {}));
  }
  write(as_json ? text + "\n]}\n" : text);
}

}  // namespace startile::formats
