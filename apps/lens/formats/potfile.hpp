// A potfile: member galaxies from a catalogue, either scaled by their luminosity or with parameters of their own.
#pragma once

#include <startile/apps/lens/formats/par.hpp>

namespace startile::formats {

/// Adds the section's halos to a model whose reference and cosmology have been read.
void read_potfile(const ParSection& section, ParFile& par);

/// Sets the velocity and cut of a galaxy of this luminosity, relative to that of `mag0`.
void scale_galaxy(lens::Halo& halo, const ParFile::Scaling& scaling, double luminosity);

/// Returns the warning that some of the potfile's values are only the bounds of flat priors.
std::string flat_prior_warning(const ParFile::Potfile& potfile);

}  // namespace startile::formats
