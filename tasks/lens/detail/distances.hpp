// Comoving distances, in units of c/H0. With one for each redshift, any distance ratio follows without an integral.
#pragma once

#include <startile/codelets/lens/physics/host.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::lens::detail {

inline Universe universe_of(const Cosmology& c) { return {c.h0, c.omega_m, c.omega_x, c.w0, c.wa}; }

/// Returns the Gauss-Legendre rule of `count` nodes.
std::vector<DistanceNode> distance_nodes(int count);

/// Returns the comoving distance to a redshift, which is infinite for `normalised`.
double comoving(const Cosmology& cosmology, double z);

/// Returns a redshift's nearness, as codelets/lens/planes.math.h defines it.
double nearness(const Cosmology& cosmology, double z);

/// Returns what the size of an NFW halo at redshift z depends on.
Surroundings surroundings_at(const Cosmology& cosmology, double z);

}  // namespace startile::lens::detail
