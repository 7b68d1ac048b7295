// Comoving distances, in units of c/H0. With one for each redshift, any distance ratio follows without an integral.
#pragma once

#include <startile/tasks/lens/model.hpp>

namespace startile::lens::detail {

/// Returns the comoving distance to a redshift, which is infinite for `normalised`.
double comoving(const Cosmology& cosmology, double z);

/// Returns the cosine of a comoving distance over its sine, in the geometry of the universe.
double cotangent(const Cosmology& cosmology, double comoving);

}  // namespace startile::lens::detail
