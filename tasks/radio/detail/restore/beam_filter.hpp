// Convolves bands of a model image with a beam.
#pragma once

#include <startile/codelets/fft/fft.hpp>
#include <startile/tasks/radio/detail/restore/beam_form.hpp>

namespace startile::radio::detail {

/// Works in double, on blocks of columns. Where a block has few pixels that are not 0, each adds its own copy of the
/// beam. Otherwise the block's rows are transformed along x, and convolved along y at the frequencies that the beam
/// holds. A wider beam has more rows and fewer frequencies, so a pixel's cost does not grow with the beam.
class BeamFilter {
 public:
  /// `plans` keeps the filter's transforms, and must outlive it.
  BeamFilter(const Beam& beam, const Shape& image, const Cpu& plans);

  /// Returns how many rows a model's pixel reaches, upwards and downwards.
  [[nodiscard]] Index reach() const { return reach_y_; }
  /// Returns the most memory that `add` takes for these numbers of rows.
  [[nodiscard]] Index bytes_for(Index model_rows, Index image_rows) const;
  /// Adds `model`, convolved with the beam, to `image`. Both hold whole rows, from the rows `model_y` and `image_y`.
  /// Any number of threads may call it at once.
  template <class T>
  void add(In<T> model, Index model_y, View<T> image, Index image_y) const;

 private:
  template <class T>
  class Pass;

  BeamForm form_;
  Index reach_x_;
  Index reach_y_;
  Index length_;  ///< Of a transform. Its real and imaginary parts each serve `length_` − 2·`reach_x_` columns.
  Index bins_;    ///< The frequencies that are kept, half of them negative.
  startile::detail::fft::CpuPlan<double> forward_;
  startile::detail::fft::CpuPlan<double> backward_;
};

}  // namespace startile::radio::detail
