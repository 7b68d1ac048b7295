// The lattice: cells of a burst, in each of which polynomials interpolate the exact geometry. A cell depends only on
// its place in the stack's grid, so no result depends on tiles, ranks or the window.
#pragma once

#include <startile/tasks/sar/detail/mosaic.hpp>

namespace startile::sar::detail {

/// The exact ground points of a cell: its CELL_TERMS nodes, and then the points at which its polynomials are tested.
struct Nodes {
  Box area;
  float middle = 0;
  float reach = 1;
  std::vector<RadarPlace> pixels = {};  ///< In the burst's own grid.
  std::vector<double> heights = {};
  std::vector<Vector> points = {};  ///< Empty for a cell without ground.
};

/// Two smooth functions of a pixel and its height.
struct Fields {
  /// Returns both at point n, or NaN.
  std::function<std::array<double, 2>(const Nodes&, std::size_t n)> at;
  std::array<double, 2> limits;  ///< A cell is halved until its polynomials are within a tenth of these.
  std::array<double, 2> periods = {0, 0};
  bool has_limits_in_metres = false;  ///< For coordinates on the ground.
};

/// The cells from which a box's heights are solved.
struct HeightCells {
  std::vector<Nodes> nodes;
  std::vector<Cell> cells;
  std::vector<float> posts;
};

class Lattice {
 public:
  /// All three must outlive the lattice.
  Lattice(const Orbit& orbit, const PlacedBurst& burst, const Dem& dem) : orbit_(orbit), burst_(burst), dem_(dem) {}

  /// Returns cells that cover a box of the stack's grid. Those outside the burst's valid part have no ground.
  [[nodiscard]] HeightCells height_cells(const Box& box) const;
  /// Returns cells that cover the same box, for two other functions.
  [[nodiscard]] std::vector<Cell> cells_for(const Fields& fields, const HeightCells& ground, const Box& box) const;
  /// Returns a box of posts that holds the ground of an area at all heights from `low` to `high`.
  [[nodiscard]] Box footprint(const Box& area, double low, double high) const;

 private:
  [[nodiscard]] RadarPlace pixel_in(const Box& area, double y, double x) const;
  [[nodiscard]] double lowest_height(const Box& area) const;
  [[nodiscard]] std::optional<std::array<double, 2>> span_of(const Box& area) const;
  [[nodiscard]] Nodes nodes_of(const Box& area, float middle, float reach) const;
  void add_height_cells(const Box& area, const Box& box, HeightCells& all) const;
  void add_cells(const Fields& fields, const Nodes& nodes, const Box& box, std::vector<Cell>& all) const;

  const Orbit& orbit_;
  const PlacedBurst& burst_;
  const Dem& dem_;
};

/// Returns bounds on one of a cell's functions, or NaN for a cell without ground.
std::array<double, 2> bounds_in(const Cell& cell, int field);

}  // namespace startile::sar::detail
