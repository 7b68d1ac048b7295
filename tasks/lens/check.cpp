#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/arrivals.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto job_name = "lens_check";
constexpr std::array start_radii{0.3, 1.0, 2.0};
constexpr double farthest_match_arcsec = 5;

Planes planes_of(const Model& model, const CheckRequest& request) {
  std::vector<Source> seen;
  for (const System& system : request.systems) {
    if (system.images.empty())
      throw InputError(fmt::format("system {} has no image", &system - request.systems.data() + 1));
    for (const Offset& at : system.images) seen.push_back({at, system.z_source, true});
  }
  return planes_for(model, seen);
}

TilingRequest systems_of(const Planes& planes, const CheckRequest& request) {
  double starts = 0;
  for (const System& system : request.systems)
    starts += static_cast<double>(system.images.size() * (1 + 8 * start_radii.size()));
  const Index count = std::ssize(request.systems);
  return planes.request(count, starts * rays_per_start / static_cast<double>(std::max<Index>(count, 1)),
                        EvaluatePoints::without_potential);
}

Offset from_to(const Offset& from, const Offset& to) {
  return {to.x_arcsec - from.x_arcsec, to.y_arcsec - from.y_arcsec};
}

Offset barycentre(const System& system, std::span<const Traced> traced, bool weighs_by_mu) {
  Offset sum;
  double weights = 0;
  for (std::size_t n = 0; n < system.images.size(); ++n) {
    const double weight = weighs_by_mu ? std::abs(traced[n].mu) : 1;
    const Offset source = traced[n].source_of(system.images[n]);
    sum = {sum.x_arcsec + weight * source.x_arcsec, sum.y_arcsec + weight * source.y_arcsec};
    weights += weight;
  }
  return {sum.x_arcsec / weights, sum.y_arcsec / weights};
}

std::optional<Offset> nearest_miss(const Offset& observed, std::span<const Solution> solutions) {
  const auto nearest =
      std::ranges::min_element(solutions, {}, [&](const Solution& s) { return distance(s.at, observed); });
  if (nearest == solutions.end() || distance(nearest->at, observed) > farthest_match_arcsec) return std::nullopt;
  return from_to(observed, nearest->at);
}

}  // namespace

std::vector<Residual> check(Graph& graph, const Model& model, const CheckRequest& request) {
  Tracer tracer(graph, planes_of(model, request), request.tile);
  const Portion own = own_portion(graph, job_name, systems_of(tracer.planes(), request));
  const auto systems = std::span(request.systems).subspan(own.begin, own.end - own.begin);
  std::vector<Ray> rays;
  for (const System& system : systems) {
    for (const Offset& at : system.images) rays.push_back({at, tracer.depth_at(system.z_source)});
  }
  const std::vector<Traced> traced = tracer.trace(rays);

  std::vector<Target> targets;
  std::vector<Start> starts;
  for (std::size_t first = 0; const System& system : systems) {
    for (const Offset& at : system.images) add_starts(starts, narrow(std::ssize(targets)), at, start_radii);
    targets.push_back({barycentre(system, std::span(traced).subspan(first), request.weighs_by_mu), rays[first].depth});
    first += system.images.size();
  }
  const std::vector<Solution> solutions = solve(tracer, targets, starts);

  std::vector<Residual> residuals;
  for (int s = 0; s < std::ssize(systems); ++s) {
    for (const Offset& at : systems[s].images) {
      const Traced& lens = traced[residuals.size()];
      residuals.push_back({lens.mu, targets[s].at, from_to(targets[s].at, lens.source_of(at)),
                           nearest_miss(at, solutions_of(solutions, s))});
    }
  }
  return joined(graph, residuals);
}

Prospect check_prospect(const Model& model, const CheckRequest& request) {
  return {{{job_name, systems_of(planes_of(model, request), request)}}};
}

}  // namespace startile::lens
