// One round of the sampler: some trajectories of every chain, and a jump between peaks.
#pragma once

#include <startile/tasks/lens/fit/peaks.hpp>

namespace startile::lens::detail {

/// Advances the chains, and adds to the state's draws. The round's length follows from the state and the problem alone.
void run_round(Fitting& fit);

/// Keeps every second of the state's draws.
void thin_draws(Fitting& fit);

}  // namespace startile::lens::detail
