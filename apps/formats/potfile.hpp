// A potfile: member galaxies from a catalogue, scaled by their luminosity.
#pragma once

#include <startile/apps/formats/par.hpp>
#include <startile/apps/formats/par_syntax.hpp>

namespace startile::formats {

/// Adds the section's halos to a model whose reference and cosmology have been read.
void read_potfile(const ParSection& section, ParFile& par);

/// No cluster is this large, so such a position was probably meant in other units.
bool is_far(const lens::Offset& offset);
/// Refuses a declination outside ±90.
lens::SkyPosition sky_position(const Place& place, double ra_deg, double dec_deg);
/// Refuses if the model has no reference.
lens::Offset offset_in(const lens::Model& model, const Place& place, const lens::SkyPosition& position);
/// Refuses a redshift at which kpc have no angle.
double arcsec_of_kpc(const lens::Model& model, const ParEntry& entry, double kpc, double z);

}  // namespace startile::formats
