// Solves the lens equation from many starts at once.
#pragma once

#include <complex>
#include <startile/tasks/lens/detail/tracer.hpp>

namespace startile::lens::detail {

inline constexpr double longest_step_arcsec = 0.3;
/// About how many rays a start takes.
inline constexpr double rays_per_start = 12;

/// A source, as the tracer sees it.
struct Target {
  Offset at;
  double nearness = 0;
};

/// The derivative of a ray's source by its position on the sky. It stretches two perpendicular axes of the sky, the
/// soft one less than the stiff one, and with several planes it then turns them.
class Jacobian {
 public:
  explicit Jacobian(const Traced& lens);

  /// Returns Newton's step for this miss in the source's plane, with a cap on its part along each axis.
  [[nodiscard]] Offset step(const Offset& miss, double longest_soft, double longest_stiff) const;
  /// Returns the part of a miss that only a step along the soft axis can remove.
  [[nodiscard]] double soft_miss(const Offset& miss) const { return std::abs(on_axes(miss).real()); }
  [[nodiscard]] Offset soft_axis() const { return {axis_.real(), axis_.imag()}; }
  [[nodiscard]] double least_stretch() const { return std::abs(soft_); }
  [[nodiscard]] double greatest_stretch() const { return std::abs(stiff_); }

 private:
  [[nodiscard]] std::complex<double> on_axes(const Offset& miss) const;

  std::complex<double> turn_ = 1;
  std::complex<double> axis_ = 1;
  double soft_ = 1;
  double stiff_ = 1;
};

/// A first guess. Beside a small halo, a step goes at most half way to the halo's `centre`, or `least_cap` if more.
struct Start {
  Offset at;
  int target = 0;
  Offset centre = {};
  double least_cap = longest_step_arcsec;
};

struct Solution {
  Offset at;
  int target = 0;
  double miss_arcsec = 0;
  Traced lens = {};
};

/// Returns the part of a miss that rounding alone may cause, in arcsec.
double rounding_of(const Offset& at, const Offset& source);

/// Adds a start at `centre`, and eight on each circle about it.
void add_starts(std::vector<Start>& starts, int target, const Offset& centre, std::span<const double> radii);

/// Returns the solutions that Newton's method reaches. A start that does not converge is dropped.
std::vector<Solution> solve(Tracer& tracer, std::span<const Target> targets, std::span<const Start> starts);

/// Returns the solutions in the order of the targets and then of their misses, with only the best of those that lie
/// within 1e-4 arcsec of one another.
std::vector<Solution> distinct(std::vector<Solution> solutions);

/// Returns the solutions of one target, from a list that `distinct` has ordered.
std::span<const Solution> solutions_of(std::span<const Solution> all, int target);

}  // namespace startile::lens::detail
