#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>
#include <startile/apps/formats/sar/parameter_file.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::formats {

using Json = nlohmann::json;
using sar::Parameters;
using sar::Polynomial;
using sar::RangeGeometry;

namespace {

template <class Member>
using Keys = std::map<std::string, Member>;

Keys<Polynomial Parameters::*> polynomial_keys() {
  return {{"azimuth_offset", &Parameters::azimuth_offset},
          {"range_offset", &Parameters::range_offset},
          {"doppler", &Parameters::doppler},
          {"azimuth_carrier", &Parameters::azimuth_carrier},
          {"range_carrier", &Parameters::range_carrier}};
}

Keys<double RangeGeometry::*> geometry_keys() {
  return {{"wavelength", &RangeGeometry::wavelength_m},
          {"starting_range", &RangeGeometry::starting_range_m},
          {"range_spacing", &RangeGeometry::range_spacing_m}};
}

Json parsed(const TextFile& file) {
  const Place& place = file.place();
  std::vector<std::set<std::string>> seen;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& value) {
    if (depth > 8) place.refuse("it is nested beyond the limit of 8");
    if (event == Json::parse_event_t::object_start) seen.emplace_back();
    if (event == Json::parse_event_t::object_end) seen.pop_back();
    if (event == Json::parse_event_t::key && !seen.back().insert(value.get<std::string>()).second)
      place.refuse("the key " + in_quotes(value.get<std::string>()) + " is given twice");
    return true;
  };
  try {
    return Json::parse(file.text(), check);
  } catch (const Json::exception& error) {
    const std::string_view what = error.what();
    place.refuse(fmt::format("it is not JSON: {}", what.substr(what.find(' ') + 1, 160)));
  }
}

class Reader {
 public:
  explicit Reader(Place place) : place_(std::move(place)) {}

  [[nodiscard]] const Json::object_t& object(const Json& value, const std::string& name) const {
    if (!value.is_object()) place_.refuse(name + " must be a JSON object");
    return value.get_ref<const Json::object_t&>();
  }
  [[noreturn]] void unknown(const std::string& key, const std::string& owner) const {
    place_.refuse(fmt::format("{} has the unknown key {}", owner, in_quotes(key)));
  }
  [[nodiscard]] double number(const Json& value, const std::string& name) const {
    if (!value.is_number())
      place_.refuse(fmt::format("{} must be a number, and is a JSON {}", name, value.type_name()));
    return value.get<double>();
  }
  [[nodiscard]] Index side(const Json& value, const std::string& name) const {
    const double count = number(value, name);
    if (count >= 1 && count <= sar::max_side && count == std::floor(count)) return static_cast<Index>(count);
    place_.refuse(fmt::format("{} is {}, and must be a whole number from 1 to {}", name, count, sar::max_side));
  }

  [[nodiscard]] Polynomial polynomial(const Json& given, const std::string& name) const {
    const Keys<double Polynomial::*> scales{{"azimuth_mean", &Polynomial::azimuth_mean},
                                            {"azimuth_norm", &Polynomial::azimuth_norm},
                                            {"range_mean", &Polynomial::range_mean},
                                            {"range_norm", &Polynomial::range_norm}};
    Polynomial p;
    for (const auto& [key, value] : object(given, name)) {
      if (key != "coeffs" && !scales.contains(key)) unknown(key, name);
      const std::string own = fmt::format("`{}` of {}", key, name);
      if (key == "coeffs")
        p.coeffs = rows(value, own);
      else
        p.*scales.at(key) = number(value, own);
    }
    if (!given.contains("coeffs")) place_.refuse(name + " has no `coeffs`");
    return p;
  }

  [[nodiscard]] ParameterFile::Geometry geometry(const Json& given, const std::string& name) const {
    ParameterFile::Geometry values;
    for (const auto& [key, value] : object(given, name)) {
      if (!geometry_keys().contains(key)) unknown(key, name);
      values[key] = number(value, fmt::format("`{}` of {}", key, name));
    }
    return values;
  }

 private:
  [[nodiscard]] std::vector<std::vector<double>> rows(const Json& given, const std::string& name) const {
    if (!given.is_array() || !std::all_of(given.begin(), given.end(), [](const Json& row) { return row.is_array(); }))
      place_.refuse(name + " must be a list of rows, such as [[1, 2], [3, 4]]");
    std::vector<std::vector<double>> all;
    for (const Json& row : given) {
      all.emplace_back();
      for (const Json& value : row) all.back().push_back(number(value, "each of " + name));
    }
    return all;
  }

  Place place_;
};

}  // namespace

void ParameterFile::apply_to(Parameters& parameters) const {
  for (const auto& [key, polynomial] : polynomials) parameters.*polynomial_keys().at(key) = polynomial;
}

void ParameterFile::apply_to(RangeGeometry& geometry, const Geometry& given) {
  for (const auto& [key, value] : given) geometry.*geometry_keys().at(key) = value;
}

ParameterFile read_parameter_file(const std::filesystem::path& path) {
  const TextFile text(path, 1 << 20);
  const Json json = parsed(text);
  const Reader reader(text.place());
  ParameterFile file;
  for (const auto& [key, value] : reader.object(json, "it")) {
    const std::string name = '`' + key + '`';
    if (key == "lines" || key == "samples") {
      (key == "lines" ? file.lines : file.samples) = reader.side(value, name);
    } else if (key == "secondary" || key == "reference") {
      (key == "secondary" ? file.secondary : file.reference) = reader.geometry(value, name);
    } else if (polynomial_keys().contains(key)) {
      file.polynomials[key] = reader.polynomial(value, name);
    } else {
      reader.unknown(key, "it");
    }
  }
  return file;
}

}  // namespace startile::formats
