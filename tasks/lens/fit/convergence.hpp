// Whether Markov chains have converged, by the split R̂ and the multi-chain effective sample size of Gelman et al.,
// Bayesian Data Analysis, third edition, sections 11.4 and 11.5.
#pragma once

#include <span>
#include <startile/runtime/view.hpp>

namespace startile::lens::detail {

struct Mixing {
  double rhat = 0;
  double ess = 0;
};

/// `draws` has one quantity's value in each chain, then in each chain again, and so on. With fewer than four draws for
/// each chain, or none that differ, R̂ is infinite and the effective sample size is 0.
Mixing mixing_of(std::span<const double> draws, Index chains);

}  // namespace startile::lens::detail
