// Finds the cells that may hold an image: in a mesh over the field, and in a log-polar patch about each small halo.
#pragma once

#include <startile/tasks/lens/detail/far_tables.hpp>
#include <startile/tasks/lens/detail/newton.hpp>

namespace startile::lens::detail {

/// The deflections are found once for each layer, and each source takes a weighted sum of those. A layer is a lens
/// plane, or a redshift of the sources if those are fewer.
class Mesh {
 public:
  Mesh(const Planes& planes, std::span<const double> z_sources, const Field& field, Index tile);

  /// The mesh's cells, and the patches with the steps from all starts.
  TilingRequest cells;
  TilingRequest patches;

  /// Those in this rank's share of both. Collective.
  std::vector<Start> starts(Graph& graph, const std::string& job, Tracer& tracer,
                            std::span<const Target> targets) const;

 private:
  Grid grid_;
  std::vector<std::vector<double>> layers_;  // Each has a weight for every plane,
  std::vector<std::vector<double>> mixes_;   // and each source one for every layer.
  std::vector<Deflector> small_halos_;
  std::optional<FarTables> tables_;
};

}  // namespace startile::lens::detail
