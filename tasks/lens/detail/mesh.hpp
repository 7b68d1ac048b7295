// Finds the cells that may hold an image, in a mesh over the field and in patches about the small halos.
#pragma once

#include <startile/tasks/lens/detail/far_tables.hpp>
#include <startile/tasks/lens/detail/patches.hpp>

namespace startile::lens::detail {

/// The deflections are found once for each layer, which is a redshift, and each source takes a weighted sum of those.
/// Between two planes a ray's deflection is linear in the source's nearness. So the layers are the sources' own
/// redshifts or, if those are more, the planes' and the farthest source's.
class Mesh {
 public:
  Mesh(const LensPlanes& planes, std::span<const double> z_sources, const Field& field, Index tile);

  /// The work on the mesh's cells.
  TilingRequest cells;
  /// Returns the work on some patches, with the steps from all starts.
  [[nodiscard]] TilingRequest work_on(const PlaneTables& tables, std::span<const Patch> patches) const;

  /// Returns the starts in this rank's share of the cells and the patches. A patch is traced only if the mesh beneath
  /// it shows that it may hold an image. Collective.
  std::vector<Start> starts(Graph& graph, const std::string& job, Tracer& tracer, std::span<const Target> targets,
                            std::span<const Patch> patches) const;

 private:
  /// Adds the starts in this rank's cells, and returns the places in the list of the patches that those cells need.
  std::vector<std::size_t> scan_cells(Graph& graph, const std::string& job, std::span<const Target> targets,
                                      std::span<const Patch> patches, std::vector<Start>& starts) const;
  void scan_patches(Graph& graph, Tracer& tracer, std::span<const Target> targets, std::span<const Patch> patches,
                    std::vector<Start>& starts) const;

  Grid grid_;
  std::vector<double> layers_;
  std::vector<std::vector<double>> mixes_;  // For each source, a weight for every layer.
  std::optional<FarTables> tables_;
};

}  // namespace startile::lens::detail
