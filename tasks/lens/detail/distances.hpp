// Comoving distances, in units of c/H0. With one for each redshift, any distance ratio follows without an integral.
#pragma once

#include <startile/tasks/lens/model.hpp>

namespace startile::lens::detail {

/// Infinite for `normalised`.
double comoving(const Cosmology& cosmology, double z);

/// D_LS/D_S from the comoving distances of the lens and the source.
double ratio_between(const Cosmology& cosmology, double lens, double source);

}  // namespace startile::lens::detail
