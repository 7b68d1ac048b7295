// The least time in which divisible loads can be done by workers of unequal strengths.
#pragma once

#include <array>
#include <vector>

namespace startile::detail {

/// Seconds on a group's kernels, its link up and its link down, which can all work at once. The first is infinite if
/// the group cannot take the load.
using Effort = std::array<double, 3>;
/// `table[k][w]` is what group w alone would need for all of load k.
using TimeTable = std::vector<std::vector<Effort>>;

struct Spread {
  double seconds = 0;                       ///< Never above the true optimum, and within about a per cent of it.
  std::vector<std::vector<double>> shares;  ///< Of each load, by group, in a division that comes close to that.
};

Spread spread(const TimeTable& table);

}  // namespace startile::detail
