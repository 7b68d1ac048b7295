// Solves the lens equation from many starts at once.
#pragma once

#include <startile/tasks/lens/detail/tracer.hpp>

namespace startile::lens::detail {

inline constexpr double longest_step_arcsec = 0.3;
/// About how many rays a start takes.
inline constexpr double rays_per_start = 12;

/// A source, as the tracer sees it.
struct Target {
  Offset at;
  int depth = 0;
};

/// Beside a small halo, its steps are capped at half the way to that `centre`, but at no less than `least_cap`.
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
  double mu = 1;
};

/// Adds a start at `centre`, and eight on each circle about it.
void add_starts(std::vector<Start>& starts, int target, const Offset& centre, std::span<const double> radii);

/// Newton's method. What does not converge is dropped.
std::vector<Solution> solve(Tracer& tracer, std::span<const Target> targets, std::span<const Start> starts);

/// In the order of the targets, with the best of those that lie within 1e-4 arcsec of one another.
std::vector<Solution> distinct(std::vector<Solution> solutions);

/// Those of one target, in a list that `distinct` has ordered.
std::span<const Solution> solutions_of(std::span<const Solution> all, int target);

}  // namespace startile::lens::detail
