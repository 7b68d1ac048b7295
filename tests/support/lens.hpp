// Models for the lens tests.
#pragma once

#include <random>
#include <startile/tasks/lens.hpp>
#include <startile/tests/reference/lens.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::lens {

inline const std::vector<Map> every_map{Map::alpha_x, Map::alpha_y, Map::kappa,    Map::gamma1,
                                        Map::gamma2,  Map::mu,      Map::rotation, Map::potential};
inline const std::vector<Map> traced_maps(every_map.begin(), every_map.end() - 1);
inline constexpr double no_cut = std::numeric_limits<double>::infinity();

template <class T>
inline constexpr double tolerance = sizeof(T) == 8 ? 1e-7 : 2e-4;

inline Halo make_halo(Profile profile, double x, double y, double e, double v_disp, double core = 0,
                      double cut = no_cut) {
  return {profile, 0.3, x, y, e, 37 + 10 * x, v_disp, core, cut, 0.02, 0.08};
}

/// The halos lie at two redshifts.
inline Model random_cluster(unsigned seed, int count, Planes planes = Planes::summed) {
  std::mt19937 random(seed);
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  constexpr std::array profiles{Profile::dpie, Profile::dpie, Profile::dpie, Profile::piemd,
                                Profile::dpie, Profile::sie,  Profile::nfw,  Profile::sheet};
  Model model{
      .halos = {},
      .cosmology = {uniform(60, 80), uniform(0.2, 0.4), uniform(0.6, 0.8), uniform(-1.2, -0.8), uniform(-0.2, 0.2)},
      .planes = planes};
  for (int i = 0; i < count; ++i) {
    model.halos.push_back({profiles.at(i % profiles.size()), i % 3 == 0 ? 0.3 : 0.6, uniform(-40, 40), uniform(-40, 40),
                           0.98 * std::pow(uniform(0, 1), 2), uniform(-180, 180), i == 0 ? 1100 : uniform(50, 300),
                           std::pow(10, uniform(-2, 1.3)), std::pow(10, uniform(0, 2.7)), uniform(0, 0.02),
                           uniform(0, 0.03)});
  }
  return model;
}

/// Checks a request, and returns the work of its maps in double.
inline Load maps_load(const Model& model, const MapRequest& request) {
  return MapsJob<double>(model, request, View<double>{}).loads().at(0);
}

/// Every map at every pixel, on rank 0.
template <class T>
std::vector<T> maps_of(const Model& model, const MapRequest& request) {
  const Shape shape{request.grid.nx, request.grid.ny, std::ssize(request.maps)};
  std::vector<T> values(shape.size(), NAN);
  const View<T> planes{values.data(), shape};
  Graph graph(test::session());
  graph.gather(maps(graph, model, request, planes), planes);
  graph.finish();
  return values;
}

inline bool is_root() { return test::session().ranks().is_root(); }

/// The plain reference, for one source redshift.
class PlainLens {
 public:
  PlainLens(const Model& model, double z_source) : halos_(model.halos) {
    if (model.planes == Planes::traced) {
      tracing_.emplace(model, z_source);
    } else {
      ratios_ = reference::distance_ratios(model, z_source);
    }
  }

  [[nodiscard]] reference::Lensing at(const Offset& place) const {
    if (tracing_) return tracing_->at(place.x_arcsec, place.y_arcsec);
    return reference::lensing(halos_, ratios_, place.x_arcsec, place.y_arcsec);
  }
  [[nodiscard]] reference::Lensing at(const Grid& grid, Index pixel) const {
    const auto [j, i] = std::div(pixel, grid.nx);
    return at({grid.field.x_min + static_cast<double>(i) * grid.step_x(),
               grid.field.y_min + static_cast<double>(j) * grid.step_y()});
  }
  [[nodiscard]] double mu(const Offset& place) const { return at(place)[static_cast<int>(Map::mu)]; }
  [[nodiscard]] Offset source_of(const Offset& place) const {
    const reference::Lensing there = at(place);
    return {place.x_arcsec - there[0], place.y_arcsec - there[1]};
  }

 private:
  std::vector<Halo> halos_;
  std::vector<double> ratios_;
  std::optional<reference::Tracing> tracing_;
};

/// The worst error at any pixel. On several ranks, rank 0 checks all.
template <class T>
double worst_map_error(const Model& model, const MapRequest& request) {
  const std::vector<T> values = maps_of<T>(model, request);
  const PlainLens plain(model, request.z_source);
  const Index pixels = request.grid.nx * request.grid.ny;
  double worst = 0;
  for (Index pixel = 0; pixel < pixels && is_root(); ++pixel) {
    const reference::Lensing expected = plain.at(request.grid, pixel);
    for (Index z = 0; z < std::ssize(request.maps); ++z)
      worst =
          std::max(worst, reference::error_of(static_cast<int>(request.maps[z]), values[z * pixels + pixel], expected));
  }
  return worst;
}

inline double apart(const Offset& a, const Offset& b) {
  return std::hypot(a.x_arcsec - b.x_arcsec, a.y_arcsec - b.y_arcsec);
}

}  // namespace startile::lens
