// Each point may have a redshift of its own. So the halos of each lens plane are summed unscaled, and then added with
// the point's distance ratio for that plane.
#include <fmt/core.h>

#include <cmath>
#include <map>
#include <mutex>
#include <startile/codelets/lens/evaluate.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/distances.hpp>

namespace startile::lens {

using namespace detail;

namespace {

struct Plane {
  Table<double> table;
  std::optional<double> comoving;  ///< Absent if the ratios are already in the table.
};

std::vector<Plane> planes_for(const Model& model, std::span<const Point> points) {
  double farthest = points.empty() ? normalised : 0;
  bool one_redshift = true;
  for (const Point& point : points) {
    if (!(std::abs(point.x_arcsec) <= max_angle_arcsec && std::abs(point.y_arcsec) <= max_angle_arcsec &&
          point.z_source >= 0)) {
      throw InputError(fmt::format("point {} is beyond {:g} arcsec, or its redshift is negative",
                                   &point - points.data() + 1, max_angle_arcsec));
    }
    farthest = std::max(farthest, point.z_source);
    one_redshift = one_redshift && point.z_source == points[0].z_source;
  }
  check_model(model, farthest);
  const auto table_of = [&](std::span<const Halo> halos, double z_source) {
    return make_table<double>(deflectors(halos, model.cosmology, z_source), {}, {});
  };
  if (one_redshift) return {{table_of(model.halos, farthest), std::nullopt}};

  std::map<double, std::vector<Halo>> by_redshift;
  for (const Halo& halo : model.halos) {
    if (halo.z < farthest) by_redshift[halo.z].push_back(halo);
  }
  std::vector<Plane> planes;
  planes.reserve(by_redshift.size());
  for (const auto& [z, halos] : by_redshift)
    planes.push_back({table_of(halos, normalised), comoving(model.cosmology, z)});
  return planes;
}

/// The comoving distances of a tile's sources. Each takes an integral, so the planes share them.
struct Distances {
  std::once_flag once;
  std::vector<double> values;
};

constexpr Index values_per_point = 3 + map_count;

Load load_per_point(const std::vector<Plane>& planes) {
  EvaluatePoints::Args all{1, {}};
  for (const Plane& plane : planes) {
    all.halos.plain += plane.table.counts.plain;
    all.halos.all += plane.table.counts.all;
  }
  Load load = load_of<EvaluatePoints>(all);
  load.bytes_up = values_per_point * sizeof(double);
  load.bytes_down = map_count * sizeof(double);
  return load;
}

constexpr auto job_name = "lens_points";
constexpr auto reader = "read_points";

TilingRequest request_for(const std::vector<Plane>& planes, Index count, Index tile) {
  return {.nx = count,
          .compute = load_per_point(planes),
          .io = {io_load(reader, 3.0 * sizeof(double) * static_cast<double>(planes.size()))},
          .bytes_per_cell = values_per_point * sizeof(double),
          .buffered = true,
          .edge = tile};
}

}  // namespace

std::vector<double> points(Graph& graph, const Model& model, std::span<const Point> points, Index tile) {
  const std::vector<Plane> planes = planes_for(model, points);
  const Index count = std::ssize(points);
  const Tiling tiling = graph.tiling(job_name, request_for(planes, count, tile));
  std::vector<double> values(count * map_count);
  const View<double> maps{values.data(), {count, 1, map_count}};

  const auto prepare = [&](const Plane& plane, const Box& box, const std::shared_ptr<Distances>& distances) {
    return [&, box, distances](Out<double> rows) {
      const std::span<const Point> chunk = points.subspan(box.x, box.nx);
      if (plane.comoving) {
        std::call_once(distances->once, [&] {
          for (const Point& point : chunk) distances->values.push_back(comoving(model.cosmology, point.z_source));
        });
      }
      for (Index i = 0; i < box.nx; ++i) {
        rows(i, 0, 0) = chunk[i].x_arcsec;
        rows(i, 0, 1) = chunk[i].y_arcsec;
        rows(i, 0, 2) = plane.comoving ? ratio_between(model.cosmology, *plane.comoving, distances->values[i]) : 1;
      }
    };
  };
  graph.run([&] {
    std::vector<Tile<Entry<double>>> halos;
    halos.reserve(planes.size());
    for (const Plane& plane : planes) halos.push_back(graph.copy_of<Entry<double>>(plane.table.entries));
    tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
      const Tile<double> sums = graph.borrow(maps.part(box));
      const auto distances = std::make_shared<Distances>();
      for (std::size_t p = 0; p < planes.size(); ++p) {
        const Tile<double> rows = graph.buffer<double>({box.nx, 1, 3});
        graph.read(reader, rows, prepare(planes[p], box, distances));
        graph.submit<EvaluatePoints>({box.nx, planes[p].table.counts}, halos[p], rows, sums);
      }
      graph.done_with(sums);
    });
    graph.gather(tiling, maps);
  });
  return values;
}

Forecast points_forecast(const Machine& machine, const Model& model, std::span<const Point> points, Index tile) {
  const TilingRequest request = request_for(planes_for(model, points), std::ssize(points), tile);
  const Tiling tiling = plan_tiling(machine, request);
  Forecast forecast = forecast_of(job_name, request, tiling, 0);
  constexpr Index point_bytes = map_count * sizeof(double);
  forecast.memory_bytes += request.nx * point_bytes;
  const auto gathered = static_cast<double>((request.nx - tiling.shares[0].cells) * point_bytes);
  Index messages = -tiling.shares[0].tiles;
  for (const Share& share : tiling.shares) messages += share.tiles;
  forecast.traffic = {gathered, gathered, static_cast<double>(messages)};
  return forecast;
}

Load points_load(const Model& model, std::span<const Point> points) {
  return load_per_point(planes_for(model, points)).times(static_cast<double>(points.size()));
}

}  // namespace startile::lens
