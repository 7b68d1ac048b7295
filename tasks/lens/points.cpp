#include <map>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/planes.hpp>
#include <startile/tasks/lens/detail/rays.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto points_job_name = "lens_points";

LensPlanes planes_for_points(const Model& model, std::span<const Point> points) {
  check_points(points, "point");
  return LensPlanes::for_sources(model, points);
}

unsigned maps_for(bool with_potential) { return with_potential ? all_maps : maps_but_potential; }

void write_rays(const LensPlanes& planes, std::span<const Point> points, const Out<double>& rows) {
  for (Index i = 0; i < std::ssize(points); ++i) {
    rows(i, 0, 0) = points[i].x_arcsec;
    rows(i, 0, 1) = points[i].y_arcsec;
    const bool repeats = i > 0 && points[i].z_source == points[i - 1].z_source;
    rows(i, 0, 2) = repeats ? rows(i - 1, 0, 2) : planes.nearness_of(points[i].z_source);
  }
}

}  // namespace

struct PointsJob::Plan {
  LensPlanes planes;
  PlaneTables tables;
  unsigned maps;
  TilingRequest cells;

  Plan(const Model& model, std::span<const Point> points, Index tile, bool with_potential)
      : planes(planes_for_points(model, points)),
        tables(planes),
        maps(maps_for(with_potential)),
        cells(tables.request(std::ssize(points), 1, maps, tile)) {}
};

PointsJob::PointsJob(const Model& model, std::span<const Point> points, Index tile, bool with_potential)
    : plan_(std::make_shared<const Plan>(model, points, tile, with_potential)), points_(points) {}

std::vector<Load> PointsJob::loads() const { return {plan_->cells.compute.times(static_cast<double>(points_.size()))}; }

Forecast PointsJob::forecast(const Machine& machine) const {
  const TilingRequest& request = plan_->cells;
  const Tiling tiling = plan_tiling(machine, request);
  Forecast forecast = forecast_of(points_job_name, request, tiling, 0);
  const Index point_bytes = std::popcount(plan_->maps) * Index{sizeof(double)};
  forecast.memory_bytes += request.nx * point_bytes;
  const auto gathered = static_cast<double>((request.nx - tiling.shares[0].cells) * point_bytes);
  Index messages = -tiling.shares[0].tiles;
  for (const Share& share : tiling.shares) messages += share.tiles;
  forecast.traffic = {gathered, gathered, static_cast<double>(messages)};
  return forecast;
}

std::vector<double> PointsJob::run(Graph& graph) const {
  const PlaneTables& tables = plan_->tables;
  const Shape shape{std::ssize(points_), 1, std::popcount(plan_->maps)};
  const Tiling tiling = graph.tiling(points_job_name, plan_->cells);
  std::vector<double> values(shape.size());
  const View<double> maps{values.data(), shape};

  graph.run([&] {
    const Tile<Plane> plane_tile = graph.copy_of<Plane>(tables.planes);
    const Tile<Entry<double>> halos = graph.copy_of<Entry<double>>(tables.halos);
    tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
      const Tile<double> rows = graph.buffer<double>({box.nx, 1, 3});
      graph.read(point_reader, rows,
                 [&, box](Out<double> out) { write_rays(plan_->planes, points_.subspan(box.x, box.nx), out); });
      const Tile<double> result = graph.overwrite(maps.part(box));
      graph.submit<TracePoints>(tables.args(box.nx, plan_->maps), plane_tile, halos, rows, result);
      graph.done_with(result);
    });
    graph.gather(tiling, maps);
  });
  return values;
}

std::vector<double> points(Graph& graph, const Model& model, std::span<const Point> points, Index tile,
                           bool with_potential) {
  return PointsJob(model, points, tile, with_potential).run(graph);
}

void detail::trace_arrays(Graph& graph, const Model& model, double z_source, In<double> rays, View<double> maps,
                          bool with_potential) {
  const PlaneTables tables({model, z_source});
  TilingRequest request = tables.request(rays.shape.nx, 1, maps_for(with_potential));
  request.io.clear();
  request.buffered = false;
  if (graph.is_on_gpu(rays.data)) request.compute.bytes_up = request.compute.bytes_down = 0;
  const Tile<Plane> planes = graph.copy_of<Plane>(tables.planes);
  const Tile<Entry<double>> halos = graph.copy_of<Entry<double>>(tables.halos);
  graph.tiling(points_job_name, request).for_each(graph.ranks().rank(), [&](const Box& box) {
    TraceArgs args = tables.args(box.nx, maps_for(with_potential));
    args.tracing.listed = 2;
    graph.submit<TracePoints>(args, planes, halos, graph.borrow(rays.part(box)), graph.overwrite(maps.part(box)));
  });
}

Model with_seen_centres(Model model) {
  if (model.planes == Planes::summed)
    throw InputError(parameter("centres", "seen") + " has no meaning with " + parameter("planes", "summed"));
  check_model(model, normalised);
  std::map<double, std::vector<Halo*>> by_redshift;
  for (Halo& halo : model.halos) by_redshift[halo.z].push_back(&halo);
  by_redshift.erase(by_redshift.begin());
  for (const auto& [z, halos] : by_redshift) {
    const PlaneTables tables({model, z});
    const Shape shape{std::ssize(halos), 1, 2};
    std::vector<double> seen(shape.size());
    std::vector<double> alpha(shape.size());
    for (Index n = 0; n < shape.nx; ++n) {
      seen[n] = halos[n]->x_arcsec;
      seen[shape.nx + n] = halos[n]->y_arcsec;
    }
    TraceArgs args = tables.args(shape.nx, deflection_maps);
    args.tracing.listed = 2;
    trace_on_cpu<double>(args, tables.planes.data(), tables.halos.data(), {seen.data(), shape}, {alpha.data(), shape});
    for (Index n = 0; n < shape.nx; ++n) {
      halos[n]->x_arcsec -= alpha[n];
      halos[n]->y_arcsec -= alpha[shape.nx + n];
    }
  }
  return model;
}

}  // namespace startile::lens
