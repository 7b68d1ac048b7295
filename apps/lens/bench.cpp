#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/lens/domain.hpp>
#include <startile/tasks/lens.hpp>

namespace startile::bench {

namespace {

constexpr double pi = std::numbers::pi;

/// Two large halos, and galaxies scattered by the fractional parts of multiples of square roots. With two planes, every
/// other halo lies in the second.
lens::Model cluster(int count, int planes) {
  const auto halo = [](double x, double y, double e, double angle, double core, double cut, double v_disp) {
    return lens::Halo{lens::Profile::dpie, 0.4, x, y, e, angle, v_disp, core, cut};
  };
  lens::Model model{{halo(0, 0, 0.5, 30, 12, 200, 950), halo(-25, 18, 0.3, 110, 8, 200, 600)}};
  for (int i = 1; i <= count - 2; ++i) {
    const auto uniform = [i](int prime) { return std::fmod(i * std::sqrt(prime), 1.0); };
    const double size = std::pow(10, -uniform(5));
    model.halos.push_back(halo(100 * uniform(2) * std::cos(2 * pi * uniform(3)),
                               100 * uniform(2) * std::sin(2 * pi * uniform(3)), 0.6 * uniform(7), 180 * uniform(11),
                               0.03 * size, 8 * size, 180 * std::sqrt(size)));
  }
  for (int i = 1; i < count && planes == 2; i += 2) model.halos[i].z = 0.9;
  return model;
}

/// Returns one plane's deflection, from the standard library's atan and atanh, with no code shared with the kernels.
std::array<double, 2> plane_deflection(const lens::Model& model, double z, double x, double y) {
  std::array<double, 2> alpha{};
  for (const lens::Halo& h : model.halos) {
    if (h.z != z) continue;
    const double q = std::sqrt((1 - h.ellipticity) / (1 + h.ellipticity));
    const double k = std::sqrt(1 - q * q);
    const double c = std::cos(h.angle_deg * pi / 180);
    const double s = std::sin(h.angle_deg * pi / 180);
    const double u = c * (x - h.x_arcsec) + s * (y - h.y_arcsec);
    const double v = c * (y - h.y_arcsec) - s * (x - h.x_arcsec);
    double weight = 6 * 7.209970e-6 * h.v_disp_km_s * h.v_disp_km_s * 2 * q / (1 + q) * h.cut_arcsec /
                    (h.cut_arcsec - h.core_arcsec) / k;
    for (const double radius : {h.core_arcsec, h.cut_arcsec}) {
      const double scaled = 2 * radius / (1 + q);
      const double w = std::sqrt(q * q * (scaled * scaled + u * u) + v * v);
      const double along = weight * std::atan(k * u / (w + scaled));
      const double across = weight * std::atanh(k * v / (w + q * q * scaled));
      alpha[0] += c * along - s * across;
      alpha[1] += s * along + c * across;
      weight = -weight;
    }
  }
  return alpha;
}

std::array<double, 2> plain_deflection(const lens::Model& model, double x, double y) {
  static const double ratio = model.cosmology.distance_ratio(0.4, 0.9);
  const auto near = plane_deflection(model, 0.4, x, y);
  const auto far = plane_deflection(model, 0.9, x - ratio * near[0], y - ratio * near[1]);
  return {near[0] + far[0], near[1] + far[1]};
}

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
  return {cluster_workload<double>(220),         cluster_workload<double>(2000),
          cluster_workload<float>(220),          cluster_workload<double>(220, 1e-7),
          cluster_workload<double>(2000, 1e-7),  cluster_workload<double>(220, 0, 2),
          cluster_workload<double>(220, 1e-7, 2)};
}

}  // namespace startile::bench
