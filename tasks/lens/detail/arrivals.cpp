#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/arrivals.hpp>
#include <startile/tasks/lens/detail/constants.hpp>

namespace startile::lens::detail {

namespace {

/// Returns the days that light takes for a distance in Mpc, times the square of an arcsecond.
double days_per_arcsec2(double mpc) {
  constexpr double km_per_mpc = 3.0856775814913673e19;
  return mpc * km_per_mpc / light_km_s / 86400 * std::pow(rad_per_deg / arcsec_per_deg, 2);
}

/// Returns (1 + zl)·D_L·D_S/D_LS in Mpc, for the first halo that is in front of the source.
double time_delay_distance(const Model& model, double z_source) {
  const auto lens = std::ranges::find_if(model.halos, [&](const Halo& halo) { return halo.z < z_source; });
  if (lens == model.halos.end()) return 0;
  const Cosmology& cosmology = model.cosmology;
  return (1 + lens->z) * cosmology.angular_distance_mpc(lens->z) / cosmology.distance_ratio(lens->z, z_source);
}

}  // namespace

LensPlanes planes_for(const Model& model, std::span<const Source> sources) {
  std::vector<Point> points;
  for (const Source& source : sources) {
    points.push_back({source.at.x_arcsec, source.at.y_arcsec, source.z_source});
    if (source.z_source == normalised) throw InputError(fmt::format("source {} needs a redshift", points.size()));
  }
  check_points(points, "source");
  return LensPlanes::for_sources(model, points, "the sources");
}

bool is_lensed(const Model& model, double z_source) {
  return std::ranges::any_of(model.halos, [&](const Halo& halo) { return halo.z < z_source; });
}

std::vector<Target> targets_of(Tracer& tracer, std::span<const Source> sources) {
  std::vector<Target> targets;
  std::vector<Ray> seen;
  for (const Source& source : sources) {
    targets.push_back({source.at, tracer.nearness_of(source.z_source)});
    if (source.is_seen) seen.push_back({source.at, targets.back().nearness});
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
  for (const Solution& solution : solutions) rays.push_back({solution.at, targets[solution.target].nearness});
  const bool is_traced = tracer.planes().is_traced();
  const std::vector<Traced> traced = tracer.trace(rays, {.maps = all_maps, .gives_time = is_traced});
  std::vector<Image> images;
  double scale = 0;
  for (std::size_t n = 0; n < solutions.size(); ++n) {
    const int source = solutions[n].target;
    if (n == 0 || source != solutions[n - 1].target)
      scale = days_per_arcsec2(is_traced ? light_km_s / model.cosmology.h0
                                         : time_delay_distance(model, sources[source].z_source));
    const Traced& lens = traced[n];
    const ImageKind kind = lens.mu < 0 ? ImageKind::saddle : lens.kappa > 1 ? ImageKind::maximum : ImageKind::minimum;
    const double fermat =
        is_traced ? lens.potential : std::pow(distance(solutions[n].at, targets[source].at), 2) / 2 - lens.potential;
    images.push_back({source, solutions[n].at, targets[source].at, lens.mu, kind, scale * fermat});
  }
  return images;
}

}  // namespace startile::lens::detail
