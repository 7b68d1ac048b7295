#include <cmath>
#include <startile/tasks/lens/detail/tracer.hpp>

namespace startile::lens::detail {

double distance(const Offset& a, const Offset& b) {
  return std::sqrt(std::pow(a.x_arcsec - b.x_arcsec, 2) + std::pow(a.y_arcsec - b.y_arcsec, 2));
}

Offset from_to(const Offset& from, const Offset& to) {
  return {to.x_arcsec - from.x_arcsec, to.y_arcsec - from.y_arcsec};
}

Tracer::Tracer(Graph& graph, LensPlanes planes, Index edge)
    : graph_(graph),
      planes_(std::move(planes)),
      tables_(planes_),
      tile_(std::clamp<Index>(edge, 0, max_side) * std::min(edge, max_side)),
      own_{{graph.own_rank()}, graph.machine().models},
      plane_tile_(graph.copy_of<Plane>(tables_.planes)),
      halo_tile_(graph.copy_of<Entry<double>>(tables_.halos)) {}

double Tracer::nearness_of(double z_source) {
  const auto known = nearnesses_.find(z_source);
  return known != nearnesses_.end() ? known->second : nearnesses_[z_source] = planes_.nearness_of(z_source);
}

std::vector<double> Tracer::maps(std::span<const Ray> rays, const TraceRequest& request) {
  const Index count = std::ssize(rays);
  if (count == 0) return {};
  const Tiling tiling = plan_tiling(own_, tables_.request(count, 1, request.maps, tile_, request.order));
  graph_.limit(tiling.shares[0].tasks_in_flight, tiling.shares[0].bytes_in_flight);
  const Shape shape{count, 1, std::popcount(request.maps)};
  std::vector<double> values(shape.size());

  graph_.run([&] {
    tiling.for_each(0, [&](const Box& box) {
      const Tile<double> rows = graph_.buffer<double>({box.nx, 1, 3});
      graph_.read(point_reader, rows, [chunk = rays.subspan(box.x, box.nx)](Out<double> out) {
        for (Index i = 0; i < std::ssize(chunk); ++i) {
          out(i, 0, 0) = chunk[i].at.x_arcsec;
          out(i, 0, 1) = chunk[i].at.y_arcsec;
          out(i, 0, 2) = chunk[i].nearness;
        }
      });
      TraceArgs args = tables_.args(box.nx, request.maps, request.order);
      args.tracing.gives_time = request.gives_time ? 1 : 0;
      const Tile<double> result = graph_.overwrite(View<double>{values.data(), shape}.part(box));
      graph_.submit<TracePoints>(args, plane_tile_, halo_tile_, rows, result);
      graph_.done_with(result);
    });
  });
  return values;
}

std::vector<Traced> Tracer::trace(std::span<const Ray> rays, const TraceRequest& request) {
  const std::vector<double> values = maps(rays, request);
  std::vector<Traced> traced(rays.size());
  for (std::size_t n = 0; n < rays.size(); ++n) {
    std::array<double, map_count> all{};
    for (std::size_t map = 0, plane = 0; map < all.size(); ++map) {
      if ((request.maps >> map & 1U) != 0) all[map] = values[plane++ * rays.size() + n];
    }
    traced[n] = std::bit_cast<Traced>(all);
  }
  return traced;
}

}  // namespace startile::lens::detail
