// One of w-projection's kernels: the transform of the taper, times what its w turns each direction by.
#pragma once

#include <startile/codelets/radio/types.hpp>
#include <vector>

namespace startile::radio::detail {

/// Returns the square of the grid's whole field on its wider axis, in direction cosines. Kernels need it below 2.
double squared_field(const Geometry& g);
/// Returns a distance in cells from its middle within which the kernel for this w lies.
double reach_bound(const Geometry& g, double w);
/// Returns the w of the kernel with this number. The kernels are spaced quadratically in w.
inline double kernel_w(const Geometry& g, int kernel) {
  return g.kernel_scale > 0 ? 1.0 * kernel * kernel / g.kernel_scale : 0;
}

/// The kernel for one w, which must not be negative: samples with a negative w are mirrored first.
class WKernel {
 public:
  WKernel(const Geometry& g, double w);

  /// Returns the distance in cells beyond which the kernel stays under a thousandth of its peak, along both axes.
  [[nodiscard]] int reach() const;

  /// One quarter of the kernel, which is even on both axes. Element (i, k) is i steps across and k down from the
  /// middle.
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
  Index nodes_;                              // The midpoint rule's nodes on each axis, from t = 0 to 1/2.
  std::vector<std::complex<float>> screen_;  // [down][across], with the rule's weights.
  std::vector<float> cosines_;
};

}  // namespace startile::radio::detail
