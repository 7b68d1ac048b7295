#include <algorithm>
#include <cmath>
#include <numeric>
#include <startile/runtime/detail/scheduling/bound.hpp>

namespace startile::detail {

// For any weights y >= 0 with sum 1, the longest of the engines' times is at least their weighted mean, which is at
// least the sum over k of min_w y_w·t_kw. The best y makes this the optimum (it is the linear programme's dual). We
// approach it by giving each load mostly to the groups that are cheapest, and raising the weight of those that fill.
Spread spread(const TimeTable& table) {
  if (table.empty()) return {};
  const std::size_t groups = table[0].size();
  Spread best{0, std::vector(table.size(), std::vector<double>(groups))};
  std::vector<std::vector<double>> shares = best.shares;
  std::vector<Effort> weight(groups, {1, 1, 1});
  std::vector<double> price(groups);
  double shortest = HUGE_VAL;
  constexpr int rounds = 240;
  for (int round = 0; round < rounds; ++round) {
    const double sharpness = std::pow(128.0, 1.0 * round / rounds);
    std::vector<Effort> busy(groups);
    double bound = 0;
    for (std::size_t k = 0; k < table.size(); ++k) {
      const std::vector<Effort>& row = table[k];
      std::vector<double>& share = shares[k];
      for (std::size_t w = 0; w < groups; ++w)
        price[w] = std::inner_product(row[w].begin(), row[w].end(), weight[w].begin(), 0.0);
      const double cheapest = std::ranges::min(price);
      if (cheapest == 0 || std::isinf(cheapest)) continue;
      bound += cheapest;
      for (std::size_t w = 0; w < groups; ++w)
        share[w] = std::pow(cheapest / price[w], sharpness) / std::ranges::max(row[w]);
      const double whole = std::reduce(share.begin(), share.end());
      for (std::size_t w = 0; w < groups; ++w) {
        share[w] /= whole;
        for (std::size_t e = 0; e < busy[w].size() && share[w] > 0; ++e) busy[w][e] += row[w][e] * share[w];
      }
    }
    double weights = 0;
    double longest = 0;
    for (std::size_t w = 0; w < groups; ++w) {
      weights += std::reduce(weight[w].begin(), weight[w].end());
      longest = std::max(longest, std::ranges::max(busy[w]));
    }
    best.seconds = std::max(best.seconds, bound / weights);
    if (longest < shortest) shortest = longest, best.shares = shares;
    if (longest <= best.seconds * 1.001) break;
    for (std::size_t w = 0; w < groups; ++w) {
      for (std::size_t e = 0; e < busy[w].size(); ++e)
        weight[w][e] = std::max(weight[w][e] * std::pow(std::max(busy[w][e] / longest, 1e-6), 0.7 / sharpness), 1e-30);
    }
  }
  return best;
}

}  // namespace startile::detail
