// From the state of a fit to its result.
#pragma once

#include <startile/tasks/lens/fit/convergence.hpp>
#include <startile/tasks/lens/fit/records.hpp>

namespace startile::lens::detail {

/// Returns the last of these draws, of which each chain has a prime number. Evenly spaced rows of the interleaved
/// chains then come from all chains, where they could otherwise all come from one.
std::vector<double> reported_draws(const Fitting& fit, const std::vector<double>& draws);

/// Returns the greatest R̂ and the least effective sample size of any parameter in these draws.
Mixing worst_mixing(const Fitting& fit, const std::vector<double>& draws);

/// Finds the best model, and describes the draws if the request asks for chains.
FitResult result_of(Fitting& fit, bool is_converged);

}  // namespace startile::lens::detail
