#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/mock_cluster.hpp>

namespace startile::bench {

namespace {

template <class T>
struct ClusterTrial {
  lens::Model model;
  lens::MapRequest request;
  std::shared_ptr<T[]> memory;
  View<T> planes;
  Tiling tiling;
  int rank = 0;

  [[nodiscard]] double error() const {
    double worst = 0;
    const Index every = std::max<Index>(1, tiling.shares[rank].cells / 1000) | 1;
    Index skip = 0;
    tiling.for_each(rank, [&](const Box& box) {
      for (; skip < box.size(); skip += every) {
        const Index i = box.x + skip % box.nx;
        const Index j = box.y + skip / box.nx;
        const lens::Grid& grid = request.grid;
        const auto expected = plain_deflection(model, grid.field.x_min + static_cast<double>(i) * grid.step_x(),
                                               grid.field.y_min + static_cast<double>(j) * grid.step_y());
        for (const Index plane : {0, 1}) {
          const double miss = std::abs(planes(i, j, plane) - expected[plane]);
          worst = std::isnan(miss) ? HUGE_VAL : std::max(worst, miss);
          planes(i, j, plane) = NAN;  // So that the next run cannot pass on this one's values.
        }
      }
      skip -= box.size();
    });
    return worst;
  }
};

lens::MapRequest request_at(double scale, Index tile, double tolerance) {
  const Index side = std::max<Index>(2, std::llround(4096 * std::sqrt(scale)));
  return {{{-100, 100, -100, 100}, side, side},
          lens::normalised,
          {lens::Map::alpha_x, lens::Map::alpha_y},
          tile,
          tolerance};
}

template <class T>
Workload cluster_workload(int halos, double tolerance = 0, int planes = 1) {
  constexpr bool is_double = sizeof(T) == 8;
  const auto prepare = [=](Session& session, double scale, Index tile) {
    const auto trial = std::make_shared<ClusterTrial<T>>();
    trial->model = cluster(halos, planes);
    trial->request = request_at(scale, tile, tolerance);
    const Index side = trial->request.grid.nx;
    trial->memory = session.allocate<T>(2 * side * side);
    trial->planes = {trial->memory.get(), {side, side, 2}};
    trial->rank = session.ranks().rank();
    return Trial{
        1e-9 * halos * static_cast<double>(side * side),
        [trial](Graph& graph) { trial->tiling = lens::maps(graph, trial->model, trial->request, trial->planes); },
        [trial] { return trial->error(); }};
  };
  return {fmt::format("cluster-{}{}{}", halos, planes == 2 ? "-planes" : "",
                      tolerance > 0 ? "-far"
                      : is_double   ? ""
                                    : "-single"),
          fmt::format("deflections of {} dPIE halos{} on 4096 x 4096 pixels, {}", halos,
                      planes == 2 ? " in two planes" : "",
                      tolerance > 0 ? "far ones interpolated"
                      : is_double   ? "in double"
                                    : "in float"),
          "Gpair/s",
          is_double ? 1e-7 : 2e-4,
          prepare,
          [=](const Machine& machine, double scale, Index tile) {
            return lens::MapsJob<T>(cluster(halos, planes), request_at(scale, tile, tolerance), View<T>{})
                .forecast(machine);
          },
          {},
          [=](double scale, Index tile, int) {
            const lens::MapRequest request = request_at(scale, tile, tolerance);
            const Shape shape{request.grid.nx, request.grid.ny, 2};
            return Skeleton{[=, model = cluster(halos, planes),
                             memory = blank_memory(sizeof(T) * static_cast<double>(shape.size()))](Graph& graph) {
              lens::maps(graph, model, request, View<T>{static_cast<T*>(memory.get()), shape});
            }};
          }};
}

}  // namespace

std::vector<Workload> lens_workloads() {
  std::vector<Workload> all{cluster_workload<double>(220),         cluster_workload<double>(2000),
                            cluster_workload<float>(220),          cluster_workload<double>(220, 1e-7),
                            cluster_workload<double>(2000, 1e-7),  cluster_workload<double>(220, 0, 2),
                            cluster_workload<double>(220, 1e-7, 2)};
  std::ranges::move(lens_fit_workloads(), std::back_inserter(all));
  return all;
}

}  // namespace startile::bench
