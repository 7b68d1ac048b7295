// Halos in angles, and the scales that the searches and their bounds use.
#pragma once

#include <startile/codelets/lens/table.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::lens::detail {

/// Throws InputError for a halo that cannot be evaluated, or if none is in front of the farthest source.
void check_model(const Model& model, double farthest_source, const std::string& given_by = parameter("zs"));

Deflector::Shape shape_of(Profile profile);

/// Returns the halo at a distance ratio of 1. `lens_mpc` is its angular-diameter distance.
Deflector deflector_of(const Halo& halo, double lens_mpc);

/// The scale of a halo's deflections in arcsec: a point mass's Einstein radius, and 0 for a sheet.
double reach_of(const Deflector& halo);
/// The ratio of the axes of the ellipses on which a halo is equally smooth.
double flatness_of(const Deflector& halo);
/// A halo has no structure smaller than this, which is infinite for a sheet.
double smooth_radius_of(const Deflector& halo);

/// Returns an upper bound on a halo's deflection, in arcsec, at distances from `nearest` to `farthest` from its centre.
/// The bound does not hold so near a point mass that |mu| is under 0.01.
double greatest_deflection(const Deflector& halo, double nearest, double farthest);

}  // namespace startile::lens::detail
