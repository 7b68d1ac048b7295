// Critical curves, on which the magnification is infinite, and their caustics.
#pragma once

#include <startile/tasks/lens.hpp>

namespace startile::lens {

struct CurveRequest {
  Field field;
  double z_source = normalised;
  double step_arcsec = 0.05;  ///< Loops smaller than this may be lost.
  Index tile = 0;             ///< The edge of equal tiles, or 0 to size them from the models.
};

/// The two lists match vertex for vertex. Negative parity lies to the left, with x to the right and y up.
struct Curve {
  bool is_closed = false;  ///< Its last vertex then joins its first. Otherwise it leaves the field at both ends.
  std::vector<Offset> critical;
  std::vector<Offset> caustic;
};

inline constexpr Index max_curve_vertices = Index{1} << 22;

/// Collective. It waits, and the result is on rank 0.
std::vector<Curve> curves(Graph& graph, const Model& model, const CurveRequest& request);

/// It checks the input, and needs no session.
Prospect curves_prospect(const Model& model, const CurveRequest& request);

}  // namespace startile::lens
