/// @file
/// Projected mass. Halos are summed at their own centres, and each counts at the distance of its own redshift.
#pragma once

#include <startile/tasks/lens/posterior.hpp>

namespace startile::lens {

/// Returns a unit of surface density that suits this model, in M☉/arcsec²: c²·D_L/(4πG) for its farthest halo. Throws
/// InputError if no halo has a redshift above 0.
double mass_unit(const Model& model);
/// Returns a model with summed planes, whose kappa for a `normalised` source is the surface density of `model` in
/// units of `unit` M☉/arcsec².
Model as_mass(Model model, double unit);

struct MassRequest {
  Offset centre;                     ///< The centre of all circles.
  std::vector<double> radii_arcsec;  ///< Each radius is from 1e-6 to `max_angle_arcsec`.
  Index tile = 0;  ///< A task takes the square of this many rays. 0 sizes the tasks from the performance models.
};

/// Computes the mass within circles, for one model or for many samples.
class MassJob : public StagedJob {
 public:
  MassJob(std::span<const Model> models, MassRequest request);

  /// Returns the mass in M☉ within each circle for the first model, then for the next, and so on, on rank 0.
  /// Collective, and waits for its tasks.
  std::vector<double> run(Graph& graph) const;

 private:
  std::span<const Model> models_;
  MassRequest request_;
  TilingRequest circles_;
};

/// Runs a `MassJob`, and returns its masses.
std::vector<double> enclosed_masses(Graph& graph, std::span<const Model> models, const MassRequest& request);

/// Returns each circle's percentiles over the models, in M☉. `masses` is the result of a `MassJob` with this many
/// `circles`.
std::vector<Spread> mass_spreads(std::span<const double> masses, Index circles);

/// The members have the meanings and limits that they have in `MapRequest`.
struct MassMapRequest {
  Grid grid;
  Index tile = 0;
  double tolerance = 0;  ///< The errors may reach this many times the model's `mass_unit`.
};

/// Computes a map of the surface density in M☉/arcsec². T is float or double.
template <class T>
class MassMapJob : public StagedJob {
 public:
  /// If `samples` is empty, `sink` gets one plane, the density of `model`. Otherwise `sink` gets two planes, the mean
  /// and the standard deviation of the samples' densities, and `model` only sets the unit of the tolerance.
  MassMapJob(const Model& model, std::span<const Model> samples, const MassMapRequest& request, MapSink<T> sink);

  /// Submits this rank's tiles, which have all reached the sink after the graph's `wait` or `finish`. Collective.
  void run(Graph& graph) const { submit_(graph); }

 private:
  std::function<void(Graph&)> submit_;
};

}  // namespace startile::lens
