// Lenstool's bayes.dat: a `#` line naming each column, then a row for each sample of a model.
#pragma once

#include <startile/apps/lens/formats/arcs.hpp>

namespace startile::formats {

struct Chain {
  std::vector<lens::Model> models;
  std::vector<Redshifts> redshifts;  ///< Each sample's fitted redshifts.
};

/// Returns at most `wanted` of the indices under `count`, evenly spaced from 0.
std::vector<Index> evenly_spaced(Index count, Index wanted);

/// Returns a model for each of at most `samples` evenly spaced rows. Adds the path to `par.files`, and removes the
/// warnings of flat priors whose values the chain gives.
Chain read_bayes(const std::filesystem::path& path, ParFile& par, Index samples);

}  // namespace startile::formats
