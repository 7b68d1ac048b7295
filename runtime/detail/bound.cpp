#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <startile/runtime/detail/bound.hpp>

namespace startile::detail {

constexpr double never = std::numeric_limits<double>::infinity();

TimeTable predicted_times(const Machine& machine, const std::vector<Load>& loads) {
  TimeTable table;
  for (const Load& load : loads) {
    std::vector<double>& row = table.emplace_back();
    for (const Rank& rank : machine.ranks) {
      for (std::size_t g = 0; g < rank.groups.size(); ++g) {
        const WorkerGroup& group = rank.groups[g];
        row.push_back(rank.takes(g, load) ? machine.estimate(load, group).streamed() / group.count : never);
      }
    }
  }
  return table;
}

// For any weights y >= 0 with sum 1, the longest of the groups' times is at least their weighted mean, which is at
// least the sum over k of min_w y_w·t_kw. The best y makes this the optimum (it is the linear programme's dual). We
// approach it by giving each load mostly to the groups that are cheapest, and raising the weight of those that fill.
double spread_bound(const TimeTable& seconds) {
  if (seconds.empty()) return 0;
  const std::size_t groups = seconds[0].size();
  std::vector<double> weight(groups, 1);
  double best = 0;
  constexpr int rounds = 240;
  for (int round = 0; round < rounds; ++round) {
    const double sharpness = std::pow(128.0, 1.0 * round / rounds);
    std::vector<double> busy(groups);
    std::vector<double> part(groups);
    double bound = 0;
    for (const std::vector<double>& row : seconds) {
      double cheapest = never;
      for (std::size_t w = 0; w < groups; ++w) cheapest = std::min(cheapest, weight[w] * row[w]);
      if (cheapest == 0 || cheapest == never) continue;
      bound += cheapest;
      for (std::size_t w = 0; w < groups; ++w) part[w] = std::pow(cheapest / (weight[w] * row[w]), sharpness) / row[w];
      const double whole = std::accumulate(part.begin(), part.end(), 0.0);
      for (std::size_t w = 0; w < groups; ++w) busy[w] += part[w] > 0 ? row[w] * part[w] / whole : 0;
    }
    best = std::max(best, bound / std::accumulate(weight.begin(), weight.end(), 0.0));
    const double longest = *std::max_element(busy.begin(), busy.end());
    if (longest <= best * 1.001) break;
    for (std::size_t w = 0; w < groups; ++w) {
      weight[w] = std::max(weight[w] * std::pow(std::max(busy[w] / longest, 1e-6), 0.7 / sharpness), 1e-30);
    }
  }
  return best;
}

}  // namespace startile::detail
