// Where the reference's bursts lie in the stack's grid.
#pragma once

#include <startile/codelets/sar/lattice.hpp>
#include <startile/tasks/sar/coregister.hpp>
#include <startile/tasks/sar/detail/streams.hpp>

namespace startile::sar::detail {

/// A burst of the reference. Its boxes are in the stack's grid.
struct PlacedBurst {
  const Burst* burst;
  Box whole;
  Box valid;
  Box owned;  ///< These boxes divide the stack's grid between the bursts.

  /// Returns a place of the stack's grid in the burst's own pixels.
  [[nodiscard]] RadarPlace own(double line, double sample) const {
    return {line - static_cast<double>(whole.y), sample - static_cast<double>(whole.x)};
  }
};

struct Mosaic {
  StackGrid stack;
  std::vector<PlacedBurst> bursts;  ///< By swath from near to far, and then by time.

  /// The reference must outlive the mosaic.
  explicit Mosaic(const Acquisition& reference);
};

/// Refuses an acquisition whose images, grids or orbit are bad.
void check_acquisition(const Acquisition& acquisition);

}  // namespace startile::sar::detail
