/// @file
/// Critical curves, on which the magnification is infinite, and their caustics.
#pragma once

#include <startile/tasks/lens.hpp>

namespace startile::lens {

struct CurveRequest {
  Field field;                   ///< The field to search, which must be under `max_side` steps on a side.
  double z_source = normalised;  ///< The source's redshift, which must be behind some halo.
  double step_arcsec = 0.05;     ///< The size of the search's cells. Loops smaller than a cell may be lost.
  Index tile = 0;                ///< The edge of equal tiles in cells, or 0 to size them from the performance models.
};

/// A critical curve and its caustic, which match vertex for vertex. Negative parity lies to the left of the critical
/// curve, with x to the right and y up.
struct Curve {
  /// A closed curve's last vertex joins its first. An open curve leaves the field at both ends.
  bool is_closed = false;
  std::vector<Offset> critical;
  std::vector<Offset> caustic;
};

/// The most vertices in all curves of one job.
inline constexpr Index max_curve_vertices = Index{1} << 22;

/// Finds the critical curves in a field.
class CurvesJob : public StagedJob {
 public:
  CurvesJob(const Model& model, const CurveRequest& request);

  /// Returns the curves on rank 0, and none on other ranks. Throws InputError if they pass `max_curve_vertices`.
  /// Collective, and waits for its tasks.
  std::vector<Curve> run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
};

/// Runs a `CurvesJob`, and returns its curves.
std::vector<Curve> curves(Graph& graph, const Model& model, const CurveRequest& request);

}  // namespace startile::lens
