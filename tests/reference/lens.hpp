// The lensing formulas one halo and one radius at a time, in long double, with the library's functions.
#pragma once

#include <array>
#include <startile/tasks/lens/model.hpp>

namespace startile::reference {

/// alphax, alphay, kappa, gamma1, gamma2, mu, rotation, potential.
using Lensing = std::array<double, 8>;

double distance_ratio(const lens::Cosmology& cosmology, double z_lens, double z_source);

/// `ratios` has each halo's distance ratio.
Lensing lensing(const std::vector<lens::Halo>& halos, const std::vector<double>& ratios, long double x, long double y);
std::vector<double> distance_ratios(const lens::Model& model, double z_source);

/// Rays through the planes in front of one source, with a distance ratio for each pair of planes.
class Tracing {
 public:
  Tracing(const lens::Model& model, double z_source);

  /// With several planes the potential is NaN. `days` takes the time of arrival.
  Lensing at(long double x, long double y, double* days = nullptr) const;

 private:
  std::vector<std::vector<lens::Halo>> planes_;
  std::vector<std::vector<long double>> ratios_;  // [k][j] is from plane j to plane k. The last k is the source.
  std::vector<long double> days_;                 // (1 + z)·D/c for each plane, times an arcsecond squared.
};

/// The measure in which the tolerances are stated. It is infinite for a value that is not finite,
/// but for a NaN where the expected potential is NaN.
double error_of(int map, double value, const Lensing& expected);

}  // namespace startile::reference
