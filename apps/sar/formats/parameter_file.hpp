// resample.json, whose keys override what products say.
#pragma once

#include <filesystem>
#include <map>
#include <startile/tasks/sar/parameters.hpp>
#include <string>

namespace startile::formats {

struct ParameterFile {
  /// Under their keys in the file.
  using Geometry = std::map<std::string, double>;

  std::optional<Index> lines;
  std::optional<Index> samples;
  std::map<std::string, sar::Polynomial> polynomials;
  Geometry secondary;
  Geometry reference;

  void apply_to(sar::Parameters& parameters) const;
  static void apply_to(sar::RangeGeometry& geometry, const Geometry& given);
};

ParameterFile read_parameter_file(const std::filesystem::path& path);

}  // namespace startile::formats
