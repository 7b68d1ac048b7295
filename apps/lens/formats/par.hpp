// Lenstool's model files.
#pragma once

#include <filesystem>
#include <map>
#include <startile/apps/lens/formats/par_syntax.hpp>
#include <startile/tasks/lens/family.hpp>

namespace startile::formats {

/// A model, with what a chain or a fit needs to vary it.
struct ParFile {
  /// The n-th potential is the model's n-th halo.
  struct Potential {
    std::string label;
    lens::NfwSize nfw = {};  ///< As the file gives it.
  };
  /// A `potfile` section. `members` is empty unless the section scales its galaxies by their luminosity.
  struct Potfile : lens::Potfile {
    Place place;
    /// The keys whose value is only the bound of a flat prior, each with the quantity that it sets.
    std::map<std::string, lens::Quantity> flat_priors = {};
  };

  lens::Model model;
  std::vector<std::filesystem::path> files;  ///< The .par and its catalogues.
  std::vector<std::string> warnings;
  std::vector<Potential> potentials;
  std::vector<Potfile> potfiles;
  std::vector<ParSection> sections;  ///< All of them, for the commands that need more than the model.

  /// Returns all the sections of one name as one, so that the last of a key counts.
  [[nodiscard]] ParSection joined(std::string_view name) const;
  [[nodiscard]] lens::ScaledModel scaled_model() const;
};

/// Makes the model of the file at `path` from its sections.
ParFile par_of(ParText text, const std::filesystem::path& path);
ParFile read_par(const std::filesystem::path& path);

}  // namespace startile::formats
