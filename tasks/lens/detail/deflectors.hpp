#pragma once

#include <startile/codelets/lens/table.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::lens::detail {

/// Throws InputError for a halo that cannot be evaluated, or if none is in front of the farthest source.
void check_model(const Model& model, double farthest_source);

/// The halos in front of the source, each with its distance ratio.
std::vector<Deflector> deflectors(std::span<const Halo> halos, const Cosmology& cosmology, double z_source);

}  // namespace startile::lens::detail
