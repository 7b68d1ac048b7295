// The systems of a catalogue of multiple images, as a check of a model takes them.
#pragma once

#include <startile/apps/lens/formats/arcs.hpp>
#include <startile/tasks/lens/images.hpp>

namespace startile::formats {

struct Systems {
  std::vector<Arc> arcs;           ///< Every row of the catalogue, with its system's redshift.
  std::vector<lens::System> kept;  ///< The systems that have two images or more, and lie behind the lens.
  std::vector<std::size_t> rows;   ///< For each image of the kept systems in turn, its index in `arcs`.
};

/// Reads a catalogue of multiple images. `fitted` has the redshifts that replace the catalogue's. Warns of the systems
/// that are left out, and refuses a catalogue of which none is kept.
Systems read_systems(const std::filesystem::path& path, const lens::Model& model, const Redshifts& fitted,
                     std::vector<std::string>& warnings);

/// Returns every system that has two images or more and a redshift, whether or not it lies behind the lens. `sampled`
/// has the redshifts that replace those of `arcs`.
Systems systems_at(std::vector<Arc> arcs, const Redshifts& sampled);

/// Returns the power of |mu| by which a `forme` weighs the rays of a system: the chosen one, or else the model's.
double mu_power_of(const ParFile& par, std::optional<int> chosen = {});

/// Returns a warning that counts what was left out, and lists the first few `names`. `what` is a singular noun.
std::string left_out_warning(const std::string& what, std::span<const std::string> names, const std::string& reason);

}  // namespace startile::formats
