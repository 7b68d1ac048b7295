#pragma once

#include <startile/codelets/lens/table.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::lens::detail {

/// Throws InputError for a halo that cannot be evaluated, or if none is in front of the farthest source.
void check_model(const Model& model, double farthest_source, const char* given_by = "`--zs`");

/// The halos in front of the source, each with its distance ratio.
std::vector<Deflector> deflectors(std::span<const Halo> halos, const Cosmology& cosmology, double z_source);

/// The scale of a halo's deflections in arcsec, or 0 for a sheet.
double reach_of(const Deflector& halo);
/// The ratio of the axes of the ellipses on which it is equally smooth.
double flatness_of(const Deflector& halo);
/// It has no structure smaller than this, which is infinite for a sheet.
double smooth_radius_of(const Deflector& halo);

}  // namespace startile::lens::detail
