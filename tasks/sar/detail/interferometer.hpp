#pragma once

#include <startile/tasks/sar/detail/bands.hpp>

namespace startile::sar::detail {

/// Refuses looks that do not fit an image of this shape.
void check_looks(const Looks& looks, const Shape& shape);

/// Forms the interferogram of a reference with tiles of a second image.
class Interferometer {
 public:
  /// `part` of the reference is the grid of the results.
  Interferometer(const Raster& reference, const Box& part, const Looks& looks, int second_type, bool any_nan_is_fill,
                 const InterferogramSinks& sinks);

  /// Adds the work and the bytes for each pixel of that grid.
  void count_into(Traffic& traffic) const;
  /// Submits one tile. `box` is in the grid of the results before the looks, and starts at a look's corner.
  void submit(Graph& graph, const Box& box, const Tile<const Word>& second) const;

 private:
  Input reference_;
  Box part_;
  Pairing pairing_;
  Output fringes_;
  Output coherence_;
};

}  // namespace startile::sar::detail
