#include <cmath>
#include <startile/codelets/lens/posterior.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/tracer.hpp>
#include <startile/tasks/lens/posterior.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto points_job = "lens_posterior_points";

TilingRequest points_of(std::span<const Model> samples, std::span<const Point> points) {
  if (samples.empty()) throw InputError("there is no sample");
  check_points(points, "point");
  for (const Model& sample : samples.subspan(1)) LensPlanes::for_sources(sample, points);
  return PlaneTables(LensPlanes::for_sources(samples[0], points))
      .request(std::ssize(points), static_cast<double>(samples.size()), all_maps);
}

}  // namespace

Spread spread_of(std::vector<double> values) { return values.empty() ? Spread{NAN, NAN, NAN} : percentiles(values); }

PosteriorPointsJob::PosteriorPointsJob(std::span<const Model> samples, std::span<const Point> points)
    : samples_(samples), points_(points), cells_(points_of(samples, points)) {
  add_stage(points_job, cells_);
}

std::vector<std::array<Spread, map_count>> PosteriorPointsJob::run(Graph& graph) const {
  const Portion own = own_portion(graph, points_job, cells_);
  const Index count = std::ssize(samples_);
  const Index at_once = std::max<Index>(1, graph.own_rank().memory_bytes / 4 / (count * Index{sizeof(Traced)}));
  std::vector<std::array<Spread, map_count>> spreads;
  for (Index first = own.begin; first < own.end; first += at_once) {
    const std::span<const Point> chunk = points_.subspan(first, std::min(at_once, own.end - first));
    std::vector<double> values(chunk.size() * map_count * count);
    const View<double> of_sample{values.data(), {count, map_count, std::ssize(chunk)}};
    for (Index s = 0; s < count; ++s) {
      Tracer tracer(graph, LensPlanes::for_sources(samples_[s], points_), 0);
      std::vector<Ray> rays;
      for (const Point& point : chunk)
        rays.push_back({{point.x_arcsec, point.y_arcsec}, tracer.nearness_of(point.z_source)});
      for (Index p = 0; Traced lens : tracer.trace(rays, {all_maps})) {
        lens.mu = std::abs(lens.mu);
        for (int map = 0; const double value : std::bit_cast<std::array<double, map_count>>(lens))
          of_sample(s, map++, p) = value;
        ++p;
      }
    }
    spreads.resize(spreads.size() + chunk.size());
    const auto summarise = [&](Index begin, Index end) {
      for (Index p = begin; p < end; ++p) {
        for (int map = 0; map < map_count; ++map) {
          const std::span<double> sampled{of_sample.row(map, p), samples_.size()};
          const bool lacks_one = std::ranges::any_of(sampled, [](double value) { return std::isnan(value); });
          spreads[first - own.begin + p][map] = lacks_one ? spread_of({}) : percentiles(sampled);
        }
      }
    };
    graph.run([&] {
      constexpr Index step = 256;
      for (Index begin = 0; begin < std::ssize(chunk); begin += step) {
        const Index end = std::min(begin + step, std::ssize(chunk));
        graph.scan("rank_samples", {}, (end - begin) * count * Index{sizeof(Traced)}, [=] { summarise(begin, end); });
      }
    });
  }
  return joined(graph, spreads);
}

std::vector<std::array<Spread, map_count>> posterior_points(Graph& graph, std::span<const Model> samples,
                                                            std::span<const Point> points) {
  return PosteriorPointsJob(samples, points).run(graph);
}

}  // namespace startile::lens
