// Lenstool's model files.
#pragma once

#include <filesystem>
#include <map>
#include <startile/apps/lens/formats/par_syntax.hpp>
#include <startile/tasks/lens/nfw.hpp>

namespace startile::formats {

/// A model, with what a chain needs to vary it.
struct ParFile {
  /// The n-th potential is the model's n-th halo.
  struct Potential {
    std::string label;
    lens::NfwSize nfw = {};  ///< As the file gives it.
  };
  /// A potfile's galaxy of magnitude `mag0`, and the exponents that scale it to the others.
  struct Scaling {
    double v_disp_km_s = 0;
    double cut_arcsec = std::numeric_limits<double>::infinity();
    double slope = 4;
    double vdslope = 4;
  };
  struct Member {
    std::size_t halo = 0;   ///< May be past the last halo that `nlens` keeps.
    double luminosity = 1;  ///< Relative to `mag0`.
  };
  struct Potfile {
    Place place;
    Scaling scaling = {};
    std::vector<Member> members = {};  ///< Empty unless the galaxies are scaled by their luminosity.
    /// The keys whose value is only the bound of a flat prior, each with the member that it sets.
    std::map<std::string, double Scaling::*> flat_priors = {};
  };

  lens::Model model;
  std::vector<std::filesystem::path> files;  ///< The .par and its catalogues.
  std::vector<std::string> warnings;
  std::vector<Potential> potentials;
  std::vector<Potfile> potfiles;
  ParSection image;  ///< Unread, since only some commands need it.
};

ParFile read_par(const std::filesystem::path& path);

}  // namespace startile::formats
