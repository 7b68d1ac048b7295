// A source on a caustic solves the lens equation all along an arc or a ring, which is one image.
#pragma once

#include <startile/tasks/lens/detail/newton.hpp>

namespace startile::lens::detail {

struct Circle {
  Offset centre;
  double radius_arcsec = 0;
};

struct JoinedSolutions {
  std::vector<Solution> solutions;           ///< The best of each image, in the order of `distinct`.
  std::vector<std::optional<Circle>> rings;  ///< For each of those, the circle that fits it if it is a ring.
};

/// Joins the solutions between which all points solve the lens equation to 1e-9 arcsec. `solutions` must come
/// from `distinct`.
JoinedSolutions join_arcs(Tracer& tracer, std::span<const Target> targets, std::span<const Solution> solutions);

}  // namespace startile::lens::detail
