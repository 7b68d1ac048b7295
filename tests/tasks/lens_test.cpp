#include <fstream>
#include <mutex>
#include <startile/apps/lens/formats/par.hpp>
#include <startile/codelets/lens/trace.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens.hpp>
#include <startile/tasks/lens/detail/planes.hpp>
#include <startile/tests/reference/lens.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::lens {
namespace {

/// All the maps, and those that take the shortest series, in both precisions.
void expect_accurate(const Model& model, const Grid& grid, double z_source = normalised) {
  for (const std::vector<Map>& wanted : {every_map, std::vector(every_map.begin(), every_map.end() - 1)}) {
    EXPECT_LE(worst_map_error<double>(model, {grid, z_source, wanted}), tolerance<double>);
    EXPECT_LE(worst_map_error<float>(model, {grid, z_source, wanted}), tolerance<float>);
  }
}

TEST(LensOnDevices, EachProfileMeetsTheToleranceFromRoundToFlat) {
  for (const double e : {0.0, 1e-9, 0.05, 0.4, 0.66, 0.9, 0.98}) {
    for (const Halo& halo :
         {make_halo(Profile::dpie, 1.3, -2.1, e, 1200, 15, 250), make_halo(Profile::dpie, 1.3, -2.1, e, 250, 0.02, 6),
          make_halo(Profile::piemd, 1.3, -2.1, e, 1200, 5), make_halo(Profile::sie, 1.3, -2.1, e, 1200),
          make_halo(Profile::nfw, 1.3, -2.1, e, 1200, 40), make_halo(Profile::sheet, 1.3, -2.1, e, 0)}) {
      SCOPED_TRACE(testing::Message() << "profile " << static_cast<int>(halo.profile) << ", core " << halo.core_arcsec
                                      << ", e " << e);
      expect_accurate({{halo}}, {{-150, 140, -120, 150}, 37, 29});
    }
  }
}

TEST(LensOnDevices, RadiiMayMeetCrossVanishOrBeHuge) {
  const std::vector<std::pair<double, double>> radii{{10, 10},    {10, 10.00005}, {10, 10.001}, {10, 11},
                                                     {10, 31},    {30, 4},        {0, 40},      {1e-9, 40},
                                                     {0, no_cut}, {3, no_cut},    {3, 1e8},     {3, 1e12}};
  for (const auto& [core, cut] : radii) {
    for (const double e : {0.0, 0.5, 0.98}) {
      SCOPED_TRACE(testing::Message() << "core " << core << ", cut " << cut << ", e " << e);
      const Grid grid{{-64, 64, -32, 32}, 33, 17};  // It has a pixel at the centre.
      const Model model{{make_halo(Profile::dpie, 4, -8, e, 1000, core, cut)}};
      if (cut < 1e9 || cut == no_cut) {
        expect_accurate(model, grid);
      } else {  // The reference's potential runs out of digits.
        EXPECT_LE(worst_map_error<double>(model, {grid, normalised, {every_map.begin(), every_map.end() - 1}}),
                  tolerance<double>);
      }
    }
  }
}

TEST(LensOnDevices, AtAndBesideACentre) {
  for (const Halo& halo :
       {make_halo(Profile::dpie, 96, -64, 0.3, 300, 0.001, 10), make_halo(Profile::dpie, 96, -64, 0.3, 300, 0, 10),
        make_halo(Profile::piemd, 96, -64, 0.9, 300), make_halo(Profile::sie, 96, -64, 0.5, 900),
        make_halo(Profile::nfw, 96, -64, 0.2, 900, 30)}) {
    SCOPED_TRACE(static_cast<int>(halo.profile));
    for (const double half : {0x1p-20, 0x1p-7, 4.0})
      expect_accurate({{halo}}, {{96 - half, 96 + half, -64 - half, -64 + half}, 9, 17});
    Halo beside = halo;
    beside.x_arcsec += 1e-6;
    expect_accurate({{beside}}, {{-128, 128, -128, 128}, 17, 9});
  }
}

TEST(LensOnDevices, APointMassAtAndBesideItsCentre) {
  const Model model{{{.profile = Profile::point_mass, .z = 0.3, .x_arcsec = 4, .y_arcsec = -8, .mass_solar = 3e12}}};
  expect_accurate(model, {{-64, 64, -32, 32}, 33, 17}, 2);
  expect_accurate(model, {{3.5, 4.5, -8.5, -7.5}, 33, 17}, 2);
  EXPECT_LE(worst_map_error<double>(model, {{{3.9, 4.1, -8.05, -7.9}, 150, 131}, 2, every_map, 0, 1e-6}), 1e-6);
}

TEST(LensOnDevices, SinglePrecisionKeepsItsBoundWhereDeflectionsAreLarge) {
  Model model = random_cluster(7, 300);
  for (Halo& halo : model.halos) halo = make_halo(Profile::piemd, halo.x_arcsec, halo.y_arcsec, 0.3, 350, 1);
  EXPECT_LE(worst_map_error<float>(model, {{{-90, 90, -90, 90}, 19, 17}, normalised, every_map}), tolerance<float>);
}

TEST(LensOnDevices, NfwAcrossItsScaleRadius) {
  expect_accurate({{make_halo(Profile::nfw, 0, 0, 0, 1200, 32)}}, {{28, 36, 0, 1}, 513, 2});
}

TEST(LensOnDevices, RandomClustersSummedOverTwoPlanes) {
  for (unsigned seed = 0; seed < 4; ++seed) {
    SCOPED_TRACE(seed);
    expect_accurate(random_cluster(seed, 40), {{-60, 50, -40, 58}, 31, 23}, seed == 0 ? 0.5 : 2.5);
  }
}

TEST(LensOnDevices, ThousandsOfHalosInSinglePrecision) {
  Model model = random_cluster(7, 3000);
  for (Halo& halo : model.halos)
    halo = {Profile::dpie, 0.3, halo.x_arcsec, halo.y_arcsec, halo.ellipticity / 2, halo.angle_deg, 120, 0.03, 8};
  EXPECT_LE(worst_map_error<float>(model, {{{-50, 50, -50, 50}, 11, 7}, normalised, every_map}), tolerance<float>);
}

TEST(LensOnDevices, EachSetOfMaps) {
  const Model model = random_cluster(11, 16);
  for (const std::vector<Map>& wanted :
       std::vector<std::vector<Map>>{{Map::alpha_y}, {Map::gamma1, Map::mu}, {Map::potential}}) {
    const MapRequest request{{{-50, 50, -50, 50}, 45, 19}, 2, wanted};
    EXPECT_LE(worst_map_error<double>(model, request), tolerance<double>);
    EXPECT_LE(worst_map_error<float>(model, request), tolerance<float>);
  }
}

TEST(LensOnDevices, RaggedTilesOfAnySize) {
  const Model model = random_cluster(5, 9);
  for (const Index tile : {1, 2, 7, 16, 1000}) {
    EXPECT_LE(worst_map_error<double>(model, {{{-50, 50, -50, 50}, 23, 17}, 2, every_map, tile}), tolerance<double>)
        << tile;
  }
  for (const Index tile : {0, 600}) {
    EXPECT_LE(worst_map_error<float>(model, {{{-50, 50, -50, 50}, 2100, 3}, 2, every_map, tile}), tolerance<float>)
        << tile;
  }
  EXPECT_LE(worst_map_error<double>(model, {{{-50, 50, -50, 50}, 2, 2}, 2, every_map}), tolerance<double>);
}

TEST(LensOnDevices, EmptyTilesAndAnEmptyTable) {
  using Evaluate = detail::EvaluateGrid<double>;
  Graph graph(test::session());
  const auto no_halos = graph.copy_of<detail::Entry<double>>({});
  constexpr unsigned kappa_and_mu = 1U << detail::MAP_KAPPA | 1U << detail::MAP_MU;
  graph.submit<Evaluate>({{3, 4, 0, 5}, {}, kappa_and_mu}, no_halos, graph.tile<double>({0, 5, 2}));
  graph.submit<Evaluate>({{3, 4, 5, 0}, {}, kappa_and_mu}, no_halos, graph.tile<double>({5, 0, 2}));
  const auto no_planes = graph.copy_of<detail::Plane>({});
  graph.submit<detail::TracePoints>(detail::PlaneTables().args(0, kappa_and_mu), no_planes, no_halos,
                                    graph.tile<double>({0, 1, 3}), graph.tile<double>({0, 1, 2}));
  const auto traced = [](int nx, int ny) { return detail::TraceArgs{{1, 1, 3, 4, nx, ny, 0, 0, 0, kappa_and_mu}}; };
  graph.submit<detail::TraceGrid<double>>(traced(0, 5), no_planes, no_halos, graph.tile<double>({0, 5, 2}));
  graph.submit<detail::TraceGrid<double>>(traced(5, 0), no_planes, no_halos, graph.tile<double>({5, 0, 2}));
  const auto unlensed = graph.tile<float>({2, 1, 2});
  graph.submit<detail::TraceGrid<float>>(traced(2, 1), no_planes, no_halos, unlensed);
  EXPECT_EQ(graph.fetch(unlensed), (std::vector<float>{0, 0, 1, 1}));
  const auto tile = graph.tile<double>({2, 1, 2});
  graph.submit<Evaluate>({{0, 0, 2, 1}, {}, kappa_and_mu}, no_halos, tile);
  EXPECT_EQ(graph.fetch(tile), (std::vector<double>{0, 0, 1, 1}));
  EXPECT_TRUE(points(graph, random_cluster(1, 3), {}).empty());
}

TEST(LensOnDevices, ABorrowedArrayMayChangeBetweenWaits) {
  const Model sheet{{{.profile = Profile::sheet, .z = 0.3, .kappa = 0.5}}};
  const detail::PlaneTables tables({sheet, normalised});
  std::array<double, 3> point{0, 0, -HUGE_VAL};
  std::array<double, map_count> values{};
  Graph graph(test::session());
  const auto planes = graph.copy_of<detail::Plane>(tables.planes);
  const auto halos = graph.copy_of<detail::Entry<double>>(tables.halos);
  const auto in = graph.borrow(In<double>{point.data(), {1, 1, 3}});
  const auto sums = graph.borrow(View<double>{values.data(), {1, 1, map_count}});
  for (const double x : {2.0, 6.0}) {
    point[0] = x;
    values = {};
    graph.submit<detail::TracePoints>(tables.args(1, detail::all_maps), planes, halos, in, sums);
    graph.wait();
    EXPECT_EQ(values[0], x / 2);
  }
}

TEST(LensOnDevices, MuIsCappedWhereTheDeterminantVanishes) {
  const Model model{{{.profile = Profile::sheet, .z = 0.3, .kappa = 1}}};
  const std::vector<Point> origin{{1, 2}};
  Graph graph(test::session());
  const std::vector<double> values = points(graph, model, origin);
  EXPECT_TRUE(!graph.ranks().is_root() || values[static_cast<int>(Map::mu)] == 1e30);
}

TEST(LensOnDevices, ASinkGetsEveryPixelOnceWithinTheMemory) {
  const Model model = random_cluster(3, 3);
  const MapRequest request{{{-50, 50, -50, 50}, 301, 257}, 2, every_map};
  const std::vector<double> ratios = reference::distance_ratios(model, 2);
  std::vector<int> visits(request.grid.nx * request.grid.ny);
  double worst = 0;
  std::mutex mutex;
  Graph graph(test::session(), {.memory_bytes = 1 << 20});
  maps<double>(graph, model, request, [&](const Box& box, In<double> planes) {
    const Index i = box.x + box.nx - 1;
    const Index j = box.y + box.ny - 1;
    const auto expected = reference::lensing(model.halos, ratios, -50 + static_cast<double>(i) * request.grid.step_x(),
                                             -50 + static_cast<double>(j) * request.grid.step_y());
    const std::lock_guard lock(mutex);
    for (int z = 0; z < map_count; ++z)
      worst = std::max(worst, reference::error_of(z, planes(box.nx - 1, box.ny - 1, z), expected));
    for (Index p = 0; p < box.size(); ++p) ++visits[(box.y + p / box.nx) * request.grid.nx + box.x + p % box.nx];
  });
  graph.finish();
  EXPECT_LE(worst, tolerance<double>);
  std::vector<int> total(visits.size());
  for (const std::vector<int>& of_rank : graph.ranks().all_gather(visits)) {
    for (std::size_t p = 0; p < total.size(); ++p) total[p] += of_rank[p];
  }
  EXPECT_EQ(total, std::vector<int>(total.size(), 1));
}

double worst_error_at(const Model& model, const std::vector<Point>& list,
                      const std::vector<reference::Lensing>& expected, Index tile) {
  Graph graph(test::session());
  const std::vector<double> values = points(graph, model, list, tile);
  double worst = 0;
  for (std::size_t p = 0; p < list.size() && graph.ranks().is_root(); ++p) {
    for (int map = 0; map < map_count; ++map)
      worst = std::max(worst, reference::error_of(map, values[map * list.size() + p], expected[p]));
  }
  return worst;
}

TEST(LensOnDevices, PointsWithRedshiftsOfTheirOwn) {
  const Model model = random_cluster(21, 24);
  std::map<double, std::vector<double>> ratios;
  for (const double z : {0.1, 0.3, 0.45, 1.0, 6.0}) ratios[z] = reference::distance_ratios(model, z);
  std::vector<Point> list;
  std::vector<reference::Lensing> expected;
  for (int p = 0; p < 601; ++p) {
    const auto& [z, of_halos] = *std::next(ratios.begin(), p % 5);
    const Halo& halo = model.halos[p % 24];
    list.push_back(
        {halo.x_arcsec + (p < 48 ? 0 : 20 * std::sin(p)), halo.y_arcsec + (p < 24 ? 0 : std::pow(10, -p % 9)), z});
    expected.push_back(reference::lensing(model.halos, of_halos, list.back().x_arcsec, list.back().y_arcsec));
  }
  for (const Index tile : {0, 37, 1000})
    EXPECT_LE(worst_error_at(model, list, expected, tile), tolerance<double>) << tile;
}

TEST(LensOnDevices, PublishedModelsGiveTheExpectedValues) {
  const auto folder = test::data_folder("lens");
  SKIP_WITHOUT(folder);
  struct Case {
    const char* model;
    const char* points;
    double z_source;
    double limit;
  };
  for (const Case& c :
       {Case{"profiles.par", "profiles-points.txt", 2.5, 1e-7}, Case{"as1063/best.par", "as1063/points.txt", 2, 1e-7},
        Case{"as1063/bestopt.par", "as1063/points.txt", 2, 1e-6}}) {
    SCOPED_TRACE(c.model);
    const Model model = formats::read_par(folder / c.model).model;
    std::vector<Point> list;
    std::vector<reference::Lensing> expected;
    std::ifstream file(folder / c.points);
    for (std::string line; std::getline(file, line);) {
      if (line.starts_with('#')) continue;
      std::istringstream row(line);
      Point& point = list.emplace_back(Point{0, 0, c.z_source});
      row >> point.x_arcsec >> point.y_arcsec;
      for (int map = 0; double& value : expected.emplace_back()) {
        if (every_map[map++] != Map::rotation) row >> value;
      }
    }
    EXPECT_GE(list.size(), 10);
    for (const Index tile : {0, 1, 5}) EXPECT_LE(worst_error_at(model, list, expected, tile), c.limit);

    // The same values tie the reference to the data, and the reference then checks whole maps.
    const auto ours = reference::lensing(model.halos, reference::distance_ratios(model, c.z_source), list[0].x_arcsec,
                                         list[0].y_arcsec);
    for (int map = 0; map < map_count; ++map) EXPECT_LE(reference::error_of(map, ours[map], expected[0]), c.limit);
    expect_accurate(model, {*model.field, 13, 11}, c.z_source);
  }
}

TEST(Lens, DistanceRatiosMatchAnIndependentIntegral) {
  for (unsigned seed = 0; seed < 20; ++seed) {
    const Cosmology cosmology = random_cluster(seed, 0).cosmology;
    const double z_source = 0.5 + seed / 2.0;
    EXPECT_NEAR(cosmology.distance_ratio(0.4, z_source), reference::distance_ratio(cosmology, 0.4, z_source), 1e-12);
  }
  EXPECT_EQ(Cosmology().distance_ratio(0.4, 0.4), 0);
  EXPECT_EQ(Cosmology().distance_ratio(0.4, normalised), 1);
  EXPECT_NEAR(1000 / Cosmology().kpc_per_arcsec(0.3475), 203.38469, 1e-5);
}

TEST(Lens, BadInputIsRefusedBeforeAnySession) {
  const Model model{{make_halo(Profile::dpie, 0, 0, 0.3, 900, 5, 100)}};
  const MapRequest good{{{-1, 1, -1, 1}, 8, 8}, 2, every_map};
  EXPECT_EQ(maps_load(model, good).work[0], 64);
  EXPECT_THROW(maps_load({}, good), InputError);
  EXPECT_THROW(maps_load({{make_halo(Profile::dpie, 0, 0, 1, 900)}}, good), InputError);
  EXPECT_THROW(maps_load({{make_halo(Profile::nfw, 0, 0, 0, 900)}}, good), InputError);
  EXPECT_THROW(maps_load(model, {good.grid, 0.3, every_map}), InputError);
  EXPECT_THROW(maps_load(model, {good.grid, 2, {Map::mu, Map::kappa}}), InputError);
  EXPECT_THROW(maps_load(model, {{{1, 1, -1, 1}, 8, 8}, 2, every_map}), InputError);
  EXPECT_THROW(maps_load(model, {{good.grid.field, max_side + 1, 8}, 2, every_map}), InputError);
}

}  // namespace
}  // namespace startile::lens
