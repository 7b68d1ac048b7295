#pragma once

#include <algorithm>
#include <map>
#include <vector>

namespace startile::detail {

/// Divides things that several ranks can reach. Those that the same ranks reach are cut into equal runs; if they are
/// too few for that, the ranks take turns and share.
template <class Id>
std::vector<Id> fair_part(const std::vector<std::vector<Id>>& reach, std::size_t me) {
  const auto claimants = [&](const Id& id) {
    std::vector<std::size_t> ranks;
    for (std::size_t r = 0; r < reach.size(); ++r) {
      if (std::find(reach[r].begin(), reach[r].end(), id) != reach[r].end()) ranks.push_back(r);
    }
    return ranks;
  };
  std::map<std::vector<std::size_t>, std::vector<Id>> pools;
  for (const Id& id : reach[me]) pools[claimants(id)].push_back(id);
  std::vector<Id> own;
  std::vector<Id> shared;
  for (const auto& [ranks, pool] : pools) {
    const auto turn = static_cast<std::size_t>(std::find(ranks.begin(), ranks.end(), me) - ranks.begin());
    if (pool.size() < ranks.size()) {
      shared.push_back(pool[turn % pool.size()]);
    } else {
      own.insert(own.end(), pool.begin() + turn * pool.size() / ranks.size(),
                 pool.begin() + (turn + 1) * pool.size() / ranks.size());
    }
  }
  return own.empty() ? shared : own;
}

}  // namespace startile::detail
