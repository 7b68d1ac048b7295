// The lensing formulas one halo and one radius at a time, in long double, with the library's functions.
#pragma once

#include <array>
#include <startile/tasks/lens/model.hpp>

namespace startile::reference {

/// alphax, alphay, kappa, gamma1, gamma2, mu, potential.
using Lensing = std::array<double, 7>;

double distance_ratio(const lens::Cosmology& cosmology, double z_lens, double z_source);

/// `ratios` has each halo's distance ratio.
Lensing lensing(const std::vector<lens::Halo>& halos, const std::vector<double>& ratios, long double x, long double y);
std::vector<double> distance_ratios(const lens::Model& model, double z_source);

/// The measure in which the tolerances are stated. It is infinite for a value that is not finite.
double error_of(int map, double value, const Lensing& expected);

}  // namespace startile::reference
