// A model file with priors, and its catalogue of multiple images, as the problem of a fit.
#pragma once

#include <startile/apps/lens/formats/fit/likelihood_keys.hpp>

namespace startile::formats {

struct FitFile {
  ParFile par;  ///< Its files include the catalogue of images.
  /// The parameters are in the order of bayes.dat's columns, and have their names. The systems are in the order of
  /// their first rows in the catalogue.
  lens::FitProblem problem;
  std::vector<ParEntry> priors;  ///< For each parameter, the line that gives its prior.
  std::vector<Arc> images;       ///< System after system.
  Index least_rows = 0;          ///< The rows of bayes.dat that `inverse` asks for.
  bool is_best_only = false;     ///< Whether `inverse` asks for no chain.
};

/// Refuses, by file, line and key, whatever the likelihood would otherwise leave out. There may be no parameter.
FitFile read_fit_file(const std::filesystem::path& path, const LikelihoodChoices& choices = {});

}  // namespace startile::formats
