// For jobs whose items go to ranks whole, and whose results are small values.
#pragma once

#include <startile/runtime/graph.hpp>

namespace startile::detail {

/// Items from `begin` up to `end`.
struct Portion {
  Index begin = 0;
  Index end = 0;
};

inline Portion portion_in(const Graph& graph, const Tiling& tiling) {
  const std::vector<Share::Lane>& lanes = tiling.shares[graph.ranks().rank()].lanes;
  return lanes.empty() ? Portion{} : Portion{lanes.front().begin, lanes.back().end};
}

/// Shares the cells of a request between the ranks by their speed, and expects their work. Collective.
inline Portion own_portion(Graph& graph, const std::string& job, const TilingRequest& request) {
  return portion_in(graph, graph.tiling(job, request));
}

/// All ranks' items one after another, on rank 0. Collective.
template <class T>
std::vector<T> joined(const Graph& graph, const std::vector<T>& own) {
  std::vector<T> all;
  for (const std::vector<T>& part : graph.ranks().gather(own)) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace startile::detail
