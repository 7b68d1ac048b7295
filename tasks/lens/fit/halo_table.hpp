// The recipes for a fit's halo table, and the variants from which its derivatives come.
#pragma once

#include <startile/codelets/lens/fit/host.hpp>
#include <startile/tasks/lens/likelihood.hpp>

namespace startile::lens::detail {

/// codelets/lens/fit/types.math.h describes the members.
struct HaloTable {
  /// `lens` must be the base of the parameters' `ModelFamily`.
  HaloTable(const ScaledModel& lens, std::span<const Parameter> parameters);

  std::vector<HaloRecipe> recipes;  ///< The model's own halos, and then those of its variants.
  std::vector<IndexRange> segments;
  std::vector<FitPlane> planes;
  std::vector<Variant> variants;
  std::vector<Change> changes;  ///< For each variant, one for each plane.
  std::vector<int> variant_of;  ///< By parameter.

 private:
  void add_variants(std::span<const Parameter> parameters);
  void add_plane(int plane, IndexRange halos, std::span<const Parameter> parameters);
  IndexRange add_segments(IndexRange halos);
};

}  // namespace startile::lens::detail
