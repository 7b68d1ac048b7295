// The grid from which imaging weights are made.
#pragma once

#include <startile/tasks/radio/weighting.hpp>

namespace startile::radio::detail {

/// The half of the uv plane with v ≥ 0. It first sums the weights in each cell, and then holds each cell's factor.
class WeightCells {
 public:
  WeightCells(const Weighting& weighting, const Field& field);
  static Index bytes_for(const Weighting& weighting, const Field& field);

  /// Any number of threads may add at once.
  template <class V>
  void add(In<double> uvw, In<double> per_metre, In<V> weights);
  /// Sums over the ranks, and turns the sums into factors. Collective; it waits for the graph.
  void finish(Graph& graph);
  /// Returns the sum of the new weights.
  template <class V>
  double apply(In<double> uvw, In<double> per_metre, View<V> weights) const;

 private:
  [[nodiscard]] Index cell_of(const double* uvw, double per_metre) const;
  [[nodiscard]] double briggs_scale() const;
  [[nodiscard]] double capped(Index x, Index y) const;
  [[nodiscard]] double taper(Index x, Index y) const;
  template <class Visit>
  void for_each_used_cell(Graph& graph, Visit visit);

  Weighting weighting_;
  Index width_;
  Index height_;
  double cells_per_u_;
  double cells_per_v_;
  std::vector<double> cells_;
};

}  // namespace startile::radio::detail
