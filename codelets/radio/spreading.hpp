// The kernel that spreads a sample over its neighbouring cells and planes.
#pragma once

#include <startile/codelets/radio/types.hpp>
#include <vector>

namespace startile::radio {

enum class Kernel { es, kaiser_bessel, gauss };

namespace detail {

/// A kernel for grids that are at least `oversampling` times the image, on all three axes.
struct Spreading {
  Spreading(Kernel kernel, int cells, double oversampling);

  /// The worst relative error of one axis, anywhere in the image and for any place of a sample in its cell. A mean over
  /// those places would not do: the samples of a dense core all have the same one.
  [[nodiscard]] double error() const;
  /// How much the correction magnifies a grid's rounding errors in the image's corner.
  [[nodiscard]] double magnification() const;

  int support;
  int degree;
  /// A polynomial for each tap, in a Position's fraction: [degree + 1][MAX_SUPPORT], highest power first.
  std::vector<double> taps;
  Correction correction = {};

 private:
  double energy_ = 0;  ///< The integral of the kernel's square.
};

/// Returns what w-projection's kernels multiply the image by, for `t` from -1/2 to 1/2 across the grid's whole field.
double projection_taper(double t);
/// Returns the correction for `projection_taper`, and for the mean loss from rounding a sample's place to one of
/// `oversample` steps.
Correction projection_correction(int oversample, double oversampling);

}  // namespace detail
}  // namespace startile::radio
