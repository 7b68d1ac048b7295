// The priors of a model file: its `limit` and `cosmolimit` sections, and those of its potfiles.
#pragma once

#include <startile/apps/lens/formats/par.hpp>
#include <startile/tasks/lens/likelihood.hpp>

namespace startile::formats {

/// A parameter, and the line that gives its prior.
struct ListedParameter {
  lens::Parameter parameter;
  ParEntry entry;
};

/// Reads `CODE A B` from this place among a line's values. Returns nothing for code 0, and refuses any but 1 and 3.
std::optional<lens::Prior> read_prior_at(const ParEntry& entry, std::size_t code_at = 0);

struct LimitedModel {
  ParFile par;  ///< Its sections are the file's, but its halos hold arbitrary values for the parameters.
  std::vector<ListedParameter> parameters;  ///< Without the redshifts, and in no particular order.
};

/// Reads a model for a fit, in which a parameter's starting value may be missing or out of range.
LimitedModel read_limited_model(const std::filesystem::path& path);

}  // namespace startile::formats
