// Rays in rounds, for searches in which each round depends on the last. Each rank traces its own.
#pragma once

#include <map>
#include <startile/runtime/detail/scheduling/portion.hpp>
#include <startile/tasks/lens/detail/planes.hpp>

namespace startile::lens::detail {

using startile::detail::joined;
using startile::detail::own_portion;
using startile::detail::Portion;
using startile::detail::portion_in;

struct Ray {
  Offset at;
  double nearness = 0;  ///< The nearness of the ray's source: see `Tracer::nearness_of`.
};

/// What the lens does to a ray, in the order of the maps.
struct Traced {
  double alpha_x, alpha_y, kappa, gamma1, gamma2, mu, rotation, potential;

  [[nodiscard]] Offset source_of(const Offset& at) const { return {at.x_arcsec - alpha_x, at.y_arcsec - alpha_y}; }
};

double distance(const Offset& a, const Offset& b);
Offset from_to(const Offset& from, const Offset& to);

struct TraceRequest {
  unsigned maps = maps_but_potential;
  int order = 0;            ///< Above 0, far halos may be interpolated. Neighbouring rays should then come in turn.
  bool gives_time = false;  ///< `potential` then holds the time of arrival, in arcsec²/H0.
};

class Tracer {
 public:
  /// `edge` is a job's `tile`: if it is not 0, a task takes its square of rays.
  Tracer(Graph& graph, LensPlanes planes, Index edge);

  [[nodiscard]] const LensPlanes& planes() const { return planes_; }
  [[nodiscard]] const PlaneTables& tables() const { return tables_; }
  /// Returns `LensPlanes::nearness_of`, and remembers it for each redshift.
  double nearness_of(double z_source);

  /// Returns a plane of values for each map that is asked for. It waits for all the graph's tasks on this rank.
  std::vector<double> maps(std::span<const Ray> rays, const TraceRequest& request);
  /// Returns the values of `maps` ray by ray, with 0 for those that are not asked for.
  std::vector<Traced> trace(std::span<const Ray> rays, const TraceRequest& request = {});

 private:
  Graph& graph_;
  LensPlanes planes_;
  PlaneTables tables_;
  Index tile_;
  Machine own_;
  Tile<Plane> plane_tile_;
  Tile<Entry<double>> halo_tile_;
  std::map<double, double> nearnesses_;
};

}  // namespace startile::lens::detail
