// The least time in which divisible loads can be done by workers of unequal strengths.
#pragma once

#include <startile/runtime/machine.hpp>
#include <vector>

namespace startile::detail {

/// `seconds[k][w]` is the time that group w alone would need for all of load k, or infinity if it cannot take it.
using TimeTable = std::vector<std::vector<double>>;

/// From the models, with a column for each group of each rank.
TimeTable predicted_times(const Machine& machine, const std::vector<Load>& loads);

/// Never above the true optimum, and within about a per cent of it.
double spread_bound(const TimeTable& seconds);

}  // namespace startile::detail
