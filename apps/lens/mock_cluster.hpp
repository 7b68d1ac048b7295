// The invented cluster that the benchmarks and the calibration share, and plain formulas that check their results.
#pragma once

#include <startile/tasks/lens/likelihood.hpp>

namespace startile::bench {

/// Returns two large halos, and galaxies scattered by the fractional parts of multiples of square roots. With two
/// planes, every other halo lies in the second.
lens::Model cluster(int count, int planes);

/// Returns the deflection of such a cluster, at distance ratios of 1.
std::array<double, 2> plain_deflection(const lens::Model& model, double x, double y);

/// A fit of one plane of that cluster, with the values that made its images.
struct MockFit {
  lens::FitProblem problem;
  std::vector<double> truth;
};

/// Returns a fit to this many systems, of which every fourth has a free redshift. `halos` must be 3 or more.
MockFit mock_fit(int halos, int systems, int forme);

/// Returns the chi2 of `forme` −1 or 7 for these values of a mock fit's parameters.
double plain_chi2(const lens::FitProblem& problem, std::span<const double> values);

}  // namespace startile::bench
