// Maps and points through several planes.
#include <startile/runtime/error.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::lens {
namespace {

constexpr Grid grid{{-60, 50, -40, 58}, 31, 23};

TEST(LensPlanesOnDevices, RandomClustersInFlatOpenAndClosedUniverses) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    Model model = random_cluster(seed, 24, Planes::traced);
    model.cosmology.omega_x = 1 - model.cosmology.omega_m + std::array{0.0, -0.4, 0.3}.at(seed % 3);
    for (std::size_t n = 0; n < model.halos.size() && seed > 2; ++n) model.halos[n].z = 0.1 * static_cast<double>(n);
    const double z_source = seed % 2 == 0 ? 1.75 : normalised;
    EXPECT_LE(worst_map_error<double>(model, {grid, z_source, traced_maps}), tolerance<double>);
    EXPECT_LE(worst_map_error<float>(model, {grid, z_source, traced_maps}), tolerance<float>);
  }
}

TEST(LensPlanesOnDevices, RaggedTilesAndEachSetOfMaps) {
  const Model model = random_cluster(5, 9, Planes::traced);
  for (const Index tile : {1, 7, 1000})
    EXPECT_LE(worst_map_error<double>(model, {{grid.field, 23, 17}, 2, traced_maps, tile}), tolerance<double>) << tile;
  for (const std::vector<Map>& wanted : {std::vector{Map::alpha_y}, {Map::rotation}, {Map::alpha_x, Map::mu}})
    EXPECT_LE(worst_map_error<double>(model, {{grid.field, 101, 35}, 2, wanted}), tolerance<double>);
}

TEST(LensPlanesOnDevices, APixelAtASingularCentreOfTheFirstPlaneLeavesThatHaloOut) {
  Model model{{make_halo(Profile::sie, 0.3, 0, 0.2, 300), make_halo(Profile::dpie, 5, 5, 0.2, 900, 5, 100)}};
  model.halos[1].z = 0.6;
  const std::vector<double> kappa = maps_of<double>(model, {{{-0.1, 0.5, -1, 1}, 7, 3}, 2, {Map::kappa}});
  EXPECT_TRUE(!is_root() || std::abs(kappa[7 + 4] - PlainLens(model, 2).at({0.3, 0})[2]) < 1e-7);
}

TEST(LensPlanesOnDevices, PointsInFrontOfBetweenAndBehindThePlanes) {
  const Model model = random_cluster(21, 24, Planes::traced);
  constexpr std::array redshifts{0.0, 0.1, 0.3, 0.45, 0.6, 1.0, 6.0, normalised};
  std::vector<PlainLens> plain;
  plain.reserve(redshifts.size());
  for (const double z : redshifts) plain.emplace_back(model, z);
  std::vector<Point> list;
  list.reserve(601);
  for (int p = 0; p < 601; ++p) list.push_back({50 * std::sin(p), 50 * std::cos(3 * p), redshifts.at(p % 8)});
  for (const Index tile : {0, 37}) {
    Graph graph(test::session());
    const std::vector<double> values = points(graph, model, list, tile);
    double worst = 0;
    for (std::size_t p = 0; p < list.size() && is_root(); ++p) {
      const reference::Lensing expected = plain[p % 8].at({list[p].x_arcsec, list[p].y_arcsec});
      for (int map = 0; map < map_count; ++map)
        worst = std::max(worst, reference::error_of(map, values[map * list.size() + p], expected));
    }
    EXPECT_LE(worst, tolerance<double>);
  }
}

TEST(LensPlanes, ThePotentialOfSeveralPlanesIsRefused) {
  Model model = random_cluster(1, 4, Planes::traced);
  EXPECT_THROW(maps_load(model, {grid, 2, every_map}), InputError);
  EXPECT_NO_THROW(maps_load(model, {grid, 0.5, every_map}));
  model.planes = Planes::summed;
  EXPECT_NO_THROW(maps_load(model, {grid, 2, every_map}));
}

TEST(LensPlanes, SeenCentresAreTracedNearestPlaneFirst) {
  Model seen = random_cluster(3, 12, Planes::traced);
  seen.halos[4].z = seen.halos[7].z = 1.1;
  const Model placed = with_seen_centres(seen);
  for (std::size_t n = 0; n < seen.halos.size(); ++n) {
    const Offset reached =
        PlainLens(placed, seen.halos[n].z).source_of({seen.halos[n].x_arcsec, seen.halos[n].y_arcsec});
    EXPECT_LE(apart(reached, {placed.halos[n].x_arcsec, placed.halos[n].y_arcsec}), 1e-9) << n;
  }
}

}  // namespace
}  // namespace startile::lens
