// One of w-projection's kernels: the transform of the taper, times what its w turns each direction by.
#pragma once

#include <startile/codelets/radio/types.hpp>
#include <vector>

namespace startile::radio::detail {

/// The square of the grid's whole field, in direction cosines, on its wider axis. Kernels need it below 2.
double squared_field(const Geometry& g);
/// The kernel for this w lies within this many cells of its middle.
double reach_bound(const Geometry& g, double w);
/// Kernels are spaced quadratically.
inline double kernel_w(const Geometry& g, int kernel) {
  return g.kernel_scale > 0 ? 1.0 * kernel * kernel / g.kernel_scale : 0;
}

/// For a mirrored sample, whose w is not negative.
class WKernel {
 public:
  WKernel(const Geometry& g, double w);

  /// The cells beyond which it stays under a thousandth of its peak, along both axes.
  [[nodiscard]] int reach() const;

  /// It is even on both axes. Element (i, k) is i steps across and k steps down from its middle.
  struct Quadrant {
    Index side;
    std::vector<float> values;  ///< Each row's real parts, and then its imaginary parts.
    [[nodiscard]] std::complex<float> operator()(Index i, Index k) const {
      return {values[2 * k * side + i], values[(2 * k + 1) * side + i]};
    }
  };
  [[nodiscard]] Quadrant quadrant(int reach) const;

 private:
  /// cos(2π · the node's t · steps / oversample)
  [[nodiscard]] float cosine(Index node, Index steps) const {
    return cosines_[(2 * node + 1) * steps % std::ssize(cosines_)];
  }

  int oversample_;
  int bound_;
  Index nodes_;                              // Of the midpoint rule, on each axis from t = 0 to 1/2.
  std::vector<std::complex<float>> screen_;  // [down][across], with the rule's weights.
  std::vector<float> cosines_;
};

}  // namespace startile::radio::detail
