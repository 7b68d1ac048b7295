// A beam as a quadratic form, in which it is both fitted and drawn.
#pragma once

#include <numbers>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/tasks/radio/beam.hpp>

namespace startile::radio::detail {

/// The beam is exp(−(xx·x² + 2·xy·x·y + yy·y²)) at x and y pixels from its centre.
struct BeamForm {
  double xx = 0;
  double xy = 0;
  double yy = 0;

  /// Widths under a thousandth of a pixel count as that, which changes no pixel of a round beam.
  static BeamForm of(const Beam& beam) {
    const auto curvature = [](double width) { return 4 * std::numbers::ln2 / std::pow(std::max(width, 1e-3), 2); };
    const double along = curvature(beam.major);
    const double across = curvature(beam.minor);
    const double sine = std::sin(beam.angle_deg * startile::detail::rad_per_deg);
    const double cosine = std::cos(beam.angle_deg * startile::detail::rad_per_deg);
    return {along * sine * sine + across * cosine * cosine, (across - along) * sine * cosine,
            along * cosine * cosine + across * sine * sine};
  }

  /// The widths are not finite unless the form is positive definite.
  [[nodiscard]] Beam beam() const {
    const double mean = (xx + yy) / 2;
    const double spread = std::hypot((xx - yy) / 2, xy);
    const auto width = [](double curvature) { return 2 * std::sqrt(std::numbers::ln2 / curvature); };
    return {width(mean - spread), width(mean + spread), std::atan2(2 * xy, xx - yy) * 90 / std::numbers::pi};
  }

  [[nodiscard]] double determinant() const { return xx * yy - xy * xy; }
  [[nodiscard]] double exponent(double x, double y) const { return xx * x * x + 2 * xy * x * y + yy * y * y; }

  /// `reach_x` and `reach_y` return how far along that axis the exponent can be under `cut`, but at most `limit`.
  [[nodiscard]] Index reach_x(double cut, Index limit) const { return reach(cut * yy, limit); }
  [[nodiscard]] Index reach_y(double cut, Index limit) const { return reach(cut * xx, limit); }

  /// Returns the x from `low` up to `high` at which the exponent in row y is under `cut`, as the first and the end.
  [[nodiscard]] std::pair<Index, Index> columns(Index y, double cut, Index low, Index high) const {
    const double middle = -xy / xx * static_cast<double>(y);
    const double half = std::sqrt(std::max(0.0, cut - exponent(middle, static_cast<double>(y))) / xx);
    const auto within = [&](double x) {
      return static_cast<Index>(std::clamp(std::ceil(x), static_cast<double>(low), static_cast<double>(high)));
    };
    return {within(middle - half), within(middle + half)};
  }

 private:
  [[nodiscard]] Index reach(double numerator, Index limit) const {
    const auto most = static_cast<double>(limit);
    return numerator < most * most * determinant() ? static_cast<Index>(std::sqrt(numerator / determinant())) : limit;
  }
};

}  // namespace startile::radio::detail
