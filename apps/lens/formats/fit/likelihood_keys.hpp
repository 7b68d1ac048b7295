// The keys of a model's `image` section that set the likelihood.
#pragma once

#include <startile/apps/lens/formats/arcs.hpp>
#include <startile/tasks/lens/likelihood.hpp>

namespace startile::formats {

/// What a command's flags or a function's arguments put in place of the model's keys.
struct LikelihoodChoices {
  std::optional<int> forme = {};
  std::optional<double> sigpos_arcsec = {};
  bool is_distinct = false;
};

/// Returns the catalogue that the model's `multfile` names, if it has one that is turned on.
std::optional<std::filesystem::path> multfile_of(const ParFile& par);

/// Returns the `forme` that is chosen, or else the model's, or else −1. Lenstool may know it where we do not.
int forme_of(const ParFile& par, const LikelihoodChoices& choices);

/// Whether a `forme` reads the axes of the catalogue's images.
constexpr bool reads_axes(int forme) { return forme == -10 || forme == 1; }

/// Returns the observations without their systems. `rows` has the index in `arcs` of each image, system after system.
/// Refuses a `forme` that is not known, a free `sigposArcsec`, and axes that the `forme` cannot take.
lens::Observations read_likelihood(const ParFile& par, const LikelihoodChoices& choices, std::span<const Arc> arcs,
                                   std::span<const std::size_t> rows);

/// Refuses each key by which Lenstool would add a term that our likelihood lacks.
void refuse_other_constraints(const ParFile& par);

}  // namespace startile::formats
