// A `potential` section of a Lenstool model: one halo.
#pragma once

#include <startile/apps/lens/formats/par.hpp>

namespace startile::formats {

/// Lenstool's unit for the `masse` of a point mass.
inline constexpr double point_mass_unit_solar = 1e12;

/// Adds the section's halo to a model whose reference and cosmology have been read.
ParFile::Potential read_potential(const ParSection& section, lens::Model& model);

/// Lenstool keeps a sheet's shear and a halo's ellipticity under one key. Returns the one of the two that a profile
/// has, and any other quantity as it is.
lens::Quantity as_kept_by(lens::Profile profile, lens::Quantity quantity);

/// Converts the length that `entry` gives. Refuses a redshift at which kpc have no angle.
double arcsec_of_kpc(const lens::Model& model, const ParEntry& entry, double kpc, double z);

}  // namespace startile::formats
