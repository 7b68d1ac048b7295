// The grid from which imaging weights are made.
#pragma once

#include <array>
#include <atomic>
#include <startile/tasks/radio/weighting.hpp>

namespace startile::radio::detail {

/// The half of the uv plane with v ≥ 0. It first sums the weights in each cell, and then holds each cell's factor. Only
/// the tiles of cells that hold a sample take memory.
class WeightCells {
 public:
  WeightCells(const Weighting& weighting, const Field& field);
  /// Returns the most memory that `grids` grids take together, if they are finished one at a time. `samples` counts
  /// the samples of all those grids, on all ranks.
  static Index bytes_for(const Weighting& weighting, const Field& field, Index samples, Index grids = 1);

  /// Any number of threads may add at once.
  template <class V>
  void add(In<double> uvw, In<double> per_metre, In<V> weights);
  /// Sums over `ranks`, and turns the sums into factors. `ranks` are the graph's, or `Ranks()` for a grid that this
  /// rank has alone. Collective over `ranks`; it waits for the graph.
  void finish(Graph& graph, const Ranks& ranks);
  /// Returns the sum of the new weights.
  template <class V>
  double apply(In<double> uvw, In<double> per_metre, View<V> weights) const;

 private:
  static constexpr Index side = 32;  ///< Of a tile, in cells.
  using Cells = std::array<double, side * side>;

  /// A tile that the first of several threads makes.
  struct Slot {
    ~Slot() { delete cells.load(); }
    Cells& made();
    std::atomic<Cells*> cells = nullptr;
  };

  /// Returns the place of the cell's tile in `tiles_`, times the cells of a tile, plus the cell's place in that tile.
  [[nodiscard]] Index cell_of(const double* uvw, double per_metre) const;
  [[nodiscard]] std::vector<Index> tiles_in_use() const;
  void sum_over(const Ranks& ranks);
  [[nodiscard]] double briggs_scale(Graph& graph, std::span<const Index> used) const;
  [[nodiscard]] double factor_of(double sum) const;
  void cap(Index tile, Cells& factors) const;
  void taper(Index tile, Cells& factors) const;

  Weighting weighting_;
  Index width_;  ///< `width_` and `height_` are in cells.
  Index height_;
  Index tiles_across_;
  double cells_per_u_;
  double cells_per_v_;
  double briggs_scale_ = 0;
  std::vector<Slot> tiles_;
};

}  // namespace startile::radio::detail
