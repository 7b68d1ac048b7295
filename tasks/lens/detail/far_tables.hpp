// Lists of halos on one grid, as the codelets that interpolate take them.
#pragma once

#include <startile/codelets/lens/far.hpp>
#include <startile/tasks/lens/detail/grids.hpp>

namespace startile::lens::detail {

/// The nodes on an axis that keep this tolerance, or 0 if it takes more than FAR_ORDER.
int order_for(std::span<const Deflector> halos, const Grid& grid, unsigned maps, double tolerance);

class FarTables {
 public:
  /// With a tolerance of 0, no halo is far.
  FarTables(std::vector<std::vector<Deflector>> lists, const Grid& grid, unsigned maps, double tolerance);

  [[nodiscard]] Index size() const { return std::ssize(lists_); }
  [[nodiscard]] FarTile tile(const Box& box, Index list = 0) const;
  [[nodiscard]] Crowding crowding(const Box& box, Index list = 0) const;
  [[nodiscard]] Box whole() const { return {0, 0, grid_.nx, grid_.ny}; }
  /// Of EvaluateFar on the whole grid, for all lists.
  [[nodiscard]] Load load() const;
  /// Makes a request's tiles of whole leaves, when each is enlarged by `overlap`.
  static TilingRequest in_leaves(TilingRequest request, Index overlap = 0);

  /// The tables as tiles of a graph. It refers to both.
  class InGraph {
   public:
    InGraph(Graph& graph, const FarTables& tables);

    template <class T>
    void evaluate(const Box& box, const Tile<T>& maps, Index list = 0) {
      const FarTile tile = tables_.tile(box, list);
      graph_.submit<EvaluateFar<T>>({tile, tables_.crowding(box, list)}, halos, basis, nodes_for(tile), maps);
    }
    const Tile<double>& nodes_for(const FarTile& tile);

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
  std::vector<int> starts_;
  Grid grid_;
  unsigned maps_;
  int order_;
};

}  // namespace startile::lens::detail
