// Lenstool's bayes.dat: a `#` line naming each column, then a row for each sample of a model.
#pragma once

#include <startile/apps/lens/formats/arcs.hpp>

namespace startile::formats {

struct Chain {
  std::vector<lens::Model> models;
  std::vector<Redshifts> redshifts;  ///< Each sample's.
};

/// `wanted` of `count` places, evenly spaced from the first.
std::vector<Index> evenly_spaced(Index count, Index wanted);

/// At most `samples` rows, each applied to the model. It takes back the warnings that the chain answers.
Chain read_bayes(const std::filesystem::path& path, ParFile& par, Index samples);

}  // namespace startile::formats
