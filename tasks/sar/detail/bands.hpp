// How images are cut into tiles.
#pragma once

#include <startile/tasks/sar/detail/streams.hpp>

namespace startile::sar::detail {

/// What a job does and moves for each pixel of its grid.
struct Traffic {
  std::vector<Load> compute = {};  ///< The first load sets the tiles' sizes.
  std::vector<Load> io = {};
  double bytes = 0;
  bool is_streamed = false;
  Index band_lines = 0;

  void add(const Input& input);
  /// `share` is the output's pixels for each pixel of the grid.
  void add(const Output& output, double share = 1);
};

/// An image to cut into tiles whose edges lie between looks.
struct Banding {
  std::string job;
  Shape shape;
  Looks looks;
  Index tile = 0;
  Traffic traffic;

  [[nodiscard]] std::vector<Load> loads() const;
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
};

/// This rank's tiles. The constructor also sets the graph's forecast and limits.
class Bands {
 public:
  Bands(Graph& graph, const Banding& banding);

  template <class Visit>
  void for_each(Visit visit) const {
    tiling_.for_each(rank_, [&](const Box& cells) {
      const Index x = cells.x * cell_.nx;
      const Index y = cells.y * cell_.ny;
      visit(Box{x, y, std::min(cells.nx * cell_.nx, shape_.nx - x), std::min(cells.ny * cell_.ny, shape_.ny - y)});
    });
  }

 private:
  Shape shape_;
  Shape cell_;
  Tiling tiling_;
  int rank_;
};

}  // namespace startile::sar::detail
