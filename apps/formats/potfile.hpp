// A potfile: member galaxies from a catalogue, scaled by their luminosity.
#pragma once

#include <startile/apps/formats/par.hpp>

namespace startile::formats {

/// Adds the section's halos to a model whose reference and cosmology have been read.
void read_potfile(const ParSection& section, ParFile& par);

/// Refuses a redshift at which kpc have no angle.
double arcsec_of_kpc(const lens::Model& model, const ParEntry& entry, double kpc, double z);

}  // namespace startile::formats
