// Windows of a DEM, as the kernels take them.
#pragma once

#include <startile/tasks/sar/coregister.hpp>

namespace startile::sar::detail {

/// No land lies outside these heights, so a post outside them is taken to mark a void.
inline constexpr double lowest_ground_m = -1000;
inline constexpr double highest_ground_m = 10000;

/// The columns and rows of some points in a DEM.
struct DemPlaces {
  std::vector<double> columns;
  std::vector<double> rows;

  /// Columns do not jump at the date line: they may instead leave the DEM's own range.
  DemPlaces(const Dem& dem, std::span<const Vector> points);
  /// Returns a box with the posts of any spline among the points, or an empty box if the DEM cannot place them all.
  [[nodiscard]] Box window() const;
};

/// Moves values by whole periods until each is within half a period of the first. A period of 0 moves none.
void unwrap(std::span<double> values, double period);

/// Returns true if the DEM has a post in this box.
bool reaches(const Dem& dem, const Box& window);
/// Returns any box of posts. Those beyond the DEM's edges are NaN, unless the DEM wraps around.
std::vector<float> posts_in(const Dem& dem, const Box& window);

struct Relief {
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
  bool has_voids = false;

  [[nodiscard]] bool has_data() const { return least <= most; }
};

/// Reads a box of any size in strips.
Relief relief_in(const Dem& dem, const Box& window);

/// Fills the voids of a window smoothly from their rims, so that a search can cross them, and then appends the window
/// that `Cell::has_voids` describes. Filled posts lie from `least` to `most`. Returns false if there is no void.
bool bridge_voids(std::vector<float>& posts, Index columns, float least, float most);

}  // namespace startile::sar::detail
