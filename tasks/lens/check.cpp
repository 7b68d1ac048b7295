#include <fmt/format.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/arrivals.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto check_job_name = "lens_check";
constexpr std::array check_start_radii{0.3, 1.0, 2.0};
constexpr double farthest_match_arcsec = 5;

LensPlanes planes_of(const Model& model, const CheckRequest& request) {
  std::vector<Source> seen;
  for (const System& system : request.systems) {
    if (system.images.empty())
      throw InputError(fmt::format("system {} has no image", &system - request.systems.data() + 1));
    for (const Offset& at : system.images) seen.push_back({at, system.z_source, true});
  }
  return planes_for(model, seen);
}

TilingRequest systems_of(const PlaneTables& tables, const CheckRequest& request) {
  double starts = 0;
  for (const System& system : request.systems)
    starts += static_cast<double>(system.images.size() * (1 + 8 * check_start_radii.size()));
  const Index count = std::ssize(request.systems);
  return tables.request(count, starts * rays_per_start / static_cast<double>(std::max<Index>(count, 1)),
                        maps_but_potential);
}

Offset barycentre(const System& system, std::span<const Traced> traced, double mu_power) {
  Offset sum;
  double weights = 0;
  for (std::size_t n = 0; n < system.images.size(); ++n) {
    const double weight = std::pow(std::abs(traced[n].mu), mu_power);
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

struct CheckJob::Plan {
  LensPlanes planes;
  TilingRequest systems;
  CheckRequest request;
};

CheckJob::CheckJob(const Model& model, CheckRequest request) {
  LensPlanes planes = planes_of(model, request);
  const TilingRequest systems = systems_of(PlaneTables(planes), request);
  add_stage(check_job_name, systems);
  plan_ = std::make_shared<const Plan>(Plan{std::move(planes), systems, std::move(request)});
}

std::vector<Residual> CheckJob::run(Graph& graph) const {
  const CheckRequest& request = plan_->request;
  Tracer tracer(graph, plan_->planes, request.tile);
  const Portion own = own_portion(graph, check_job_name, plan_->systems);
  const auto systems = std::span(request.systems).subspan(own.begin, own.end - own.begin);
  std::vector<Ray> rays;
  for (const System& system : systems) {
    for (const Offset& at : system.images) rays.push_back({at, tracer.nearness_of(system.z_source)});
  }
  const std::vector<Traced> traced = tracer.trace(rays);

  const double mu_power = request.weighs_by_mu ? request.mu_power : 0;
  std::vector<Target> targets;
  std::vector<Start> starts;
  for (std::size_t first = 0; const System& system : systems) {
    for (const Offset& at : system.images) add_starts(starts, narrow(std::ssize(targets)), at, check_start_radii);
    targets.push_back({barycentre(system, std::span(traced).subspan(first), mu_power), rays[first].nearness});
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

std::vector<Residual> check(Graph& graph, const Model& model, const CheckRequest& request) {
  return CheckJob(model, request).run(graph);
}

CheckSummary summary_of(std::span<const Residual> residuals) {
  const auto squared = [](const Offset& d) { return d.x_arcsec * d.x_arcsec + d.y_arcsec * d.y_arcsec; };
  Index matched = 0;
  double image_squares = 0;
  double source_squares = 0;
  for (const Residual& residual : residuals) {
    source_squares += squared(residual.source_offset);
    if (!residual.miss) continue;
    ++matched;
    image_squares += squared(*residual.miss);
  }
  const double rms_matched = std::sqrt(image_squares / static_cast<double>(matched));
  return {matched, matched == std::ssize(residuals) ? rms_matched : double{NAN}, rms_matched,
          std::sqrt(source_squares / static_cast<double>(residuals.size()))};
}

}  // namespace startile::lens
