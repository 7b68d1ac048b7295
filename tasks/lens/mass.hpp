// Projected mass. Each halo counts at its own redshift's distance.
#pragma once

#include <startile/tasks/lens.hpp>

namespace startile::lens {

/// A unit of surface density that suits this model, in M☉/arcsec²: c²·D_L/(4πG) for its farthest halo.
double mass_unit(const Model& model);
/// The model whose `normalised` kappa is this one's surface density in that unit. Its planes are summed.
Model as_mass(Model model, double unit);

struct MassRequest {
  Offset centre;
  std::vector<double> radii_arcsec;
  Index tile = 0;
};

/// The mass in M☉ within each circle, for each model in turn, on rank 0. Collective, and it waits.
std::vector<double> enclosed_masses(Graph& graph, std::span<const Model> models, const MassRequest& request);

/// It checks the input, and needs no session.
Prospect masses_prospect(std::span<const Model> models, const MassRequest& request);

}  // namespace startile::lens
