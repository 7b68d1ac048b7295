// Lenstool's model files.
#pragma once

#include <filesystem>
#include <startile/apps/formats/par_syntax.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::formats {

struct ParFile {
  /// Each is the halo in the same place.
  struct Potential {
    std::string label;
    bool has_concentration = false;
  };
  struct Member {
    std::size_t halo = 0;     ///< It may be past the last that `nlens` keeps.
    double v_disp_share = 1;  ///< Of the potfile's `sigma` and `cut`.
    double cut_share = 1;
  };
  struct Potfile {
    std::vector<Member> members;
    std::string doubt;  ///< The warning that its values may be priors.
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
