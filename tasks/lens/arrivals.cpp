#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/arrivals.hpp>
#include <startile/tasks/lens/detail/constants.hpp>

namespace startile::lens::detail {

namespace {

/// (1 + zl)·D_L·D_S/(c·D_LS), for the first halo that is in front of the source.
double days_per_arcsec2(const Model& model, double z_source) {
  constexpr double km_per_mpc = 3.0856775814913673e19;
  const auto lens = std::ranges::find_if(model.halos, [&](const Halo& halo) { return halo.z < z_source; });
  if (lens == model.halos.end()) return 0;
  const Cosmology& cosmology = model.cosmology;
  const double mpc =
      (1 + lens->z) * cosmology.angular_distance_mpc(lens->z) / cosmology.distance_ratio(lens->z, z_source);
  return mpc * km_per_mpc / light_km_s / 86400 * std::pow(rad_per_deg / arcsec_per_deg, 2);
}

}  // namespace

Planes planes_for(const Model& model, std::span<const Source> sources) {
  std::vector<Point> points;
  for (const Source& source : sources) {
    points.push_back({source.at.x_arcsec, source.at.y_arcsec, source.z_source});
    if (source.z_source == normalised) throw InputError(fmt::format("source {} needs a redshift", points.size()));
  }
  check_points(points, "source");
  return Planes::for_sources(model, points, "the sources");
}

std::vector<Target> targets_of(Tracer& tracer, std::span<const Source> sources) {
  std::vector<Target> targets;
  std::vector<Ray> seen;
  for (const Source& source : sources) {
    targets.push_back({source.at, tracer.depth_at(source.z_source)});
    if (source.is_seen) seen.push_back({source.at, targets.back().depth});
  }
  const std::vector<Traced> traced = tracer.trace(seen);
  for (std::size_t s = 0, n = 0; s < sources.size(); ++s) {
    if (sources[s].is_seen) targets[s].at = traced[n++].source_of(sources[s].at);
  }
  return targets;
}

std::vector<Image> arrivals(Tracer& tracer, const Model& model, std::span<const Source> sources,
                            std::span<const Target> targets, std::span<const Solution> solutions) {
  std::vector<Ray> rays;
  for (const Solution& solution : solutions) rays.push_back({solution.at, targets[solution.target].depth});
  const std::vector<Traced> traced = tracer.trace(rays, EvaluatePoints::with_potential);
  std::vector<Image> images;
  double scale = 0;
  for (std::size_t n = 0; n < solutions.size(); ++n) {
    const int source = solutions[n].target;
    if (n == 0 || source != solutions[n - 1].target) scale = days_per_arcsec2(model, sources[source].z_source);
    const Traced& lens = traced[n];
    const ImageKind kind = lens.mu < 0 ? ImageKind::saddle : lens.kappa > 1 ? ImageKind::maximum : ImageKind::minimum;
    const double fermat = std::pow(distance(solutions[n].at, targets[source].at), 2) / 2 - lens.potential;
    images.push_back({source, solutions[n].at, targets[source].at, lens.mu, kind, scale * fermat});
  }
  return images;
}

}  // namespace startile::lens::detail
