// Places along a scale, and the round numbers that label it.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>

namespace startile::formats::drawing {

class Ruler {
 public:
  explicit Ruler(Scale scale);

  /// Returns 0 at the scale's start and 1 at its end. A logarithmic scale puts zero and negative values at infinity.
  [[nodiscard]] double fraction(double value) const { return (half_stretched(value) - start_) / length_; }
  /// Returns the ticks that lie on the scale. About `most` of them have a text, or fewer.
  [[nodiscard]] std::vector<Tick> ticks(int most) const;
  [[nodiscard]] const std::string& label() const { return scale_.label; }

 private:
  /// Halved, so that the difference of two values cannot overflow.
  [[nodiscard]] double half_stretched(double value) const;
  [[nodiscard]] bool holds(double value) const;
  [[nodiscard]] std::vector<Tick> even_ticks(int most) const;
  [[nodiscard]] std::vector<Tick> decade_ticks(int most) const;

  Scale scale_;
  double start_ = 0;
  double length_ = 1;
};

}  // namespace startile::formats::drawing
