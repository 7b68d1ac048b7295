// The dates of a stack, from NISAR RSLCs or Sentinel-1 products.
#pragma once

#include <set>
#include <startile/apps/sar/formats/products.hpp>

namespace startile::formats {

/// One date, and where it came from.
struct Scene {
  sar::Acquisition acquisition;
  std::string date;                ///< The UTC day of the first line, as 20190803.
  std::string extent;              ///< The number of bursts, and the time of the first line.
  std::string identity;            ///< The same for all slices of one acquisition, and for no other.
  std::set<std::string> products;  ///< The files' names, without their folders.
  std::string orbit;               ///< An orbit file's name, `annotation` or `product`.
};

struct SceneChoice {
  std::string orbits = {};    ///< For Sentinel-1: a folder of .EOF files, one such file, or the word `annotation`.
  std::set<int> swaths = {};  ///< For Sentinel-1. By default, those of the first date.
  /// The names of orbit files that a stack has used already. They win over any others.
  std::set<std::string> earlier_orbits = {};
};

/// Returns the first product's date, and then the other dates in the order of time. A product that is named twice
/// counts once.
std::vector<Scene> read_scenes(const std::vector<std::filesystem::path>& products, SceneChoice choice,
                               SarInputFiles& inputs);

}  // namespace startile::formats
