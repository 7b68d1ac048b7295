#include <fmt/format.h>

#include <startile/apps/formats/json_file.hpp>
#include <startile/apps/sar/formats/parameter_file.hpp>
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

class Reader : public JsonFile {
 public:
  using JsonFile::JsonFile;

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
    if (!given.contains("coeffs")) refuse(name + " has no `coeffs`");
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
      refuse(name + " must be a list of rows, such as [[1, 2], [3, 4]]");
    std::vector<std::vector<double>> all;
    for (const Json& row : given) {
      all.emplace_back();
      for (const Json& value : row) all.back().push_back(number(value, "each of " + name));
    }
    return all;
  }
};

}  // namespace

void ParameterFile::apply_to(Parameters& parameters) const {
  for (const auto& [key, polynomial] : polynomials) parameters.*polynomial_keys().at(key) = polynomial;
}

void ParameterFile::apply_to(RangeGeometry& geometry, const Geometry& given) {
  for (const auto& [key, value] : given) geometry.*geometry_keys().at(key) = value;
}

ParameterFile read_parameter_file(const std::filesystem::path& path) {
  const Reader reader(path, 1 << 20);
  ParameterFile file;
  for (const auto& [key, value] : reader.object(reader.root(), "it")) {
    const std::string name = '`' + key + '`';
    if (key == "lines" || key == "samples") {
      (key == "lines" ? file.lines : file.samples) = reader.count(value, name, sar::max_side);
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
