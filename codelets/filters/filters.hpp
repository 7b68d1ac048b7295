// The vector loops of convolutions and sums of images, for use inside a task on a CPU worker. An output never overlaps
// an input. Rows need no alignment, but those of `Rows` are much faster.
#pragma once

#include <optional>
#include <span>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/runtime/view.hpp>

namespace startile::detail::filters {

/// The widths of `add_spread` and `correlate_columns` are multiples of this many elements.
inline constexpr Index width_step = 16;

/// Room for rows of doubles. Each row starts a cache line, and a column spreads over all sets of the cache.
class Rows {
 public:
  /// Returns the memory that rows of this shape take.
  static constexpr Index bytes_for(const Shape& shape) { return 8 * (stride_for(shape.nx) * shape.ny + line); }
  /// Returns rows of this shape in place of the earlier ones. They are 0 at the first call, and undefined after that.
  View<double> resized(const Shape& shape) {
    const Index stride = stride_for(shape.nx);
    if (!memory_ || stride * shape.ny > capacity_) memory_.emplace(capacity_ = stride * shape.ny);
    return view_ = {memory_->data, shape, stride};
  }
  [[nodiscard]] In<double> view() const { return {view_.data, view_.shape, view_.row_stride}; }

 private:
  static constexpr Index line = 8;
  static constexpr Index stride_for(Index width) { return (ceil_div(width, line) | 1) * line; }

  std::optional<Aligned<double>> memory_;
  Index capacity_ = 0;
  View<double> view_;
};

/// Adds `factor` times `term` to `sum`, which has the same shape. T and U are float or double, and the arithmetic is in
/// the wider of the two.
template <class T, class U>
void add_scaled(View<T> sum, In<U> term, double factor);

/// Returns how many of the values are not 0.
template <class T>
Index count_nonzero(std::span<const T> values);

/// The zeros that must lie before the first tap of `add_spread`, and after the last.
inline constexpr int spread_margin = 3;

/// Spreads each of `lines` over the rows of `sum`: line j, times middle_tap[y − places[j]], is added to each row y that
/// is within `reach` of places[j]. `places` ascend, and may lie outside `sum`.
void add_spread(View<double> sum, In<double> lines, std::span<const Index> places, const double* middle_tap,
                Index reach);

/// Sets row y of `out` to Σ_j in[j] · taps[j − y + shift], over the rows j for which both factors exist. The rows are
/// complex, with all real parts before all imaginary parts, and are multiplied element by element.
void correlate_columns(View<double> out, In<double> in, In<double> taps, Index shift);

}  // namespace startile::detail::filters
