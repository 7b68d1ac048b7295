// Models on one grid, as the codelets that compute in double take them. Those may interpolate the far halos of a
// plain sum, or trace rays through several planes.
#pragma once

#include <startile/tasks/lens/detail/grids.hpp>
#include <startile/tasks/lens/detail/planes.hpp>

namespace startile::lens::detail {

/// Returns the number of nodes on an axis that keeps this tolerance, or 0 if that is more than FAR_ORDER.
int order_for(std::span<const Deflector> halos, const Grid& grid, unsigned maps, double tolerance);

class FarTables {
 public:
  /// Each list is a model for its farthest source. With a tolerance of 0, no halo is far. With `pads`, all lists become
  /// equally long. Throws InputError for the potential of several planes.
  FarTables(std::vector<LensPlanes> lists, const Grid& grid, unsigned maps, double tolerance, bool pads = false);

  /// Returns true if some list has several planes. All lists are then traced.
  [[nodiscard]] bool is_traced() const { return !traced_.empty(); }
  [[nodiscard]] int order() const { return order_; }
  [[nodiscard]] Index size() const { return std::ssize(lists_); }
  [[nodiscard]] FarTile tile(const Box& box, Index list = 0) const;
  /// Returns a list's arguments for tracing, which have no planes unless the lists are traced.
  [[nodiscard]] Tracing tracing(Index list = 0) const;
  [[nodiscard]] TraceArgs trace_args(const Box& box, Index list) const;
  [[nodiscard]] Crowding crowding(const Box& box, Index list = 0) const;
  [[nodiscard]] Box whole() const { return {0, 0, grid_.nx, grid_.ny}; }
  /// Returns the work of `InGraph::evaluate` on the whole grid, for all lists.
  [[nodiscard]] Load load() const;
  /// Makes a request's tiles of whole leaves, when each is enlarged by `overlap`.
  static TilingRequest in_leaves(TilingRequest request, Index overlap = 0);

  /// The tables as tiles of a graph. The graph and the tables must outlive this object.
  class InGraph {
   public:
    InGraph(Graph& graph, const FarTables& tables);

    template <class T>
    void evaluate(const Box& box, const Tile<T>& maps, Index list = 0) {
      if (tables_.is_traced()) return graph_.submit<TraceGrid<T>>(tables_.trace_args(box, list), planes, halos, maps);
      const FarTile tile = tables_.tile(box, list);
      graph_.submit<EvaluateFar<T>>({tile, tables_.crowding(box, list)}, halos, basis, nodes_for(tile), maps);
    }
    const Tile<double>& nodes_for(const FarTile& tile);

    Tile<Plane> planes;
    Tile<Entry<double>> halos;
    Tile<double> basis;

   private:
    Graph& graph_;
    const FarTables& tables_;
    Tile<double> nodes_;
    Index blocks_ = 0;
  };

 private:
  std::vector<std::vector<Deflector>> lists_;
  std::vector<LensPlanes> traced_;
  int planes_ = 0;  // In each list, with empty ones as padding.
  std::vector<int> starts_;
  Grid grid_;
  unsigned maps_;
  int order_;
};

}  // namespace startile::lens::detail
