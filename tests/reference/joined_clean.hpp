// CLEAN's minor cycle for joined images and scales, by direct sums in double.
#pragma once

#include <startile/tasks/radio/clean.hpp>

namespace startile::reference {

/// An image that has a value at every (x, y), which is 0 outside its box.
struct Picture {
  Box box;
  std::vector<double> pixels = std::vector<double>(box.size());

  [[nodiscard]] double at(Index x, Index y) const {
    const bool is_inside = x >= box.x && x < box.x + box.nx && y >= box.y && y < box.y + box.ny;
    return is_inside ? pixels[(y - box.y) * box.nx + x - box.x] : 0;
  }
  /// Adds `factor` times another picture, moved by (x, y), within this one's box.
  void add(const Picture& other, double factor, Index x = 0, Index y = 0);
};

/// Returns the convolution within a box.
Picture convolved(const Picture& picture, const Picture& kernel, const Box& box);
/// Returns the kernel of a scale, centred on (0, 0).
Picture scale_kernel(radio::ScaleShape shape, double scale, const Shape& image);

struct JoinedSky {
  std::vector<double> hz;  ///< For each channel, as are `weights` and `psfs`.
  std::vector<double> weights;
  std::vector<int> stokes;
  double fringe = 0;
  std::vector<Picture> psfs = {};                ///< Centred on (0, 0).
  std::vector<std::vector<Picture>> dirty = {};  ///< [channel][polarisation], from (0, 0).
};

struct JoinedModels {
  std::vector<std::vector<Picture>> models;  ///< [channel][polarisation].
  Index components = 0;
  Index rounds = 0;
};

/// Runs the first minor cycle. The scales must be listed, in ascending order, and the lists are never cut short.
JoinedModels joined_minor_cycle(const JoinedSky& sky, const radio::Cleaning& cleaning);

}  // namespace startile::reference
