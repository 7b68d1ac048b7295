// A potfile: member galaxies from a catalogue, either scaled by their luminosity or with parameters of their own.
#pragma once

#include <startile/apps/lens/formats/par.hpp>

namespace startile::formats {

/// Adds the section's halos to a model whose reference and cosmology have been read.
void read_potfile(const ParSection& section, ParFile& par);

/// Notes that a chain gives a quantity of potfile `n`, and takes back the warning that its value is only the
/// bound of a flat prior.
void settle_flat_prior(ParFile& par, std::size_t n, lens::Quantity quantity);

}  // namespace startile::formats
