// How the chains start, and how the sampler tunes itself to them.
#pragma once

#include <startile/tasks/lens/fit/peaks.hpp>

namespace startile::lens::detail {

/// Puts the chains on the peaks, and gives the sampler its first metric.
void start_chains(Fitting& fit);

/// Changes the step towards that which moves the chains farthest for each evaluation. Each trajectory of a round had
/// its step multiplied by exp(step_jitter · jitters[n]), and had the probability `acceptances[n]` of being accepted.
void adapt_step(FitState& state, const VectorXd& jitters, const VectorXd& acceptances);
inline constexpr double step_jitter = 0.5;

/// At the end of a window, sets the metric and the trajectories' length from the window's draws. Moves each chain that
/// is caught at a peak of no weight to the place of another chain.
void retune(Fitting& fit);

}  // namespace startile::lens::detail
