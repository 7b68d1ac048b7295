// The priors of a fit's parameters, and the coordinates in which a sampler moves them.
#pragma once

#include <random>
#include <startile/codelets/lens/fit/host.hpp>
#include <startile/tasks/lens/likelihood.hpp>

namespace startile::lens::detail {

/// Returns the values of parameter `n` that give a valid model, whatever its prior.
Bounds physical_bounds(const FitProblem& problem, std::size_t n);

/// Returns parameter `n` as the kernels read it, except for its variant and its place among the redshifts.
FitParameter coordinate_for(const FitProblem& problem, std::size_t n);

inline constexpr double half_turn_deg = 180;

using Random = std::mt19937_64;
enum class Purpose { start, trajectories, peak_jumps, culling };

/// Returns a generator that depends on these three keys alone, so that a fit needs to save none.
Random random_for(std::uint64_t seed, Purpose purpose, Index counter);

/// Returns a coordinate that is drawn from a parameter's prior.
double draw_from_prior(const FitParameter& p, const Bounds& bounds, Random& random);

}  // namespace startile::lens::detail
