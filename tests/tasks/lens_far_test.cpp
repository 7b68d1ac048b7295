// Maps with far halos interpolated, and over a posterior.
#include <numeric>
#include <startile/codelets/lens/posterior.hpp>
#include <startile/tasks/lens/posterior.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::lens {
namespace {

/// The worst error at any pixel against the plain sum, and at some against the reference.
template <class T = double>
double worst_error(const Model& model, const MapRequest& request) {
  const std::vector<T> values = maps_of<T>(model, request);
  const std::vector<Map>& exact = request.maps.back() == Map::potential ? every_map : traced_maps;
  const std::vector<double> summed = maps_of<double>(model, {request.grid, request.z_source, exact});
  const PlainLens plain(model, request.z_source);
  const Index pixels = request.grid.nx * request.grid.ny;
  const Index every = (pixels * std::ssize(model.halos) / 5000) | 1;
  double worst = 0;
  for (Index pixel = 0; pixel < pixels && is_root(); ++pixel) {
    reference::Lensing expected{};
    for (int map = 0; map < std::ssize(exact); ++map) expected.at(map) = summed[map * pixels + pixel];
    if (pixel % every == 0) expected = plain.at(request.grid, pixel);
    for (Index z = 0; z < std::ssize(request.maps); ++z)
      worst =
          std::max(worst, reference::error_of(static_cast<int>(request.maps[z]), values[z * pixels + pixel], expected));
  }
  return worst;
}

bool interpolates(const Model& model, const MapRequest& request) {
  return maps_load(model, request).model.codelet == std::string_view(detail::EvaluateFar<double>::name);
}

TEST(LensFarOnDevices, RandomClustersKeepEveryTolerance) {
  for (unsigned seed = 0; const double allowed : {1e-1, 1e-3, 1e-5, 1e-7}) {
    const Model model = random_cluster(++seed, 16);
    const MapRequest request{{{-60, 50, -40, 58}, 301, 263}, 2.5, every_map, 0, allowed};
    EXPECT_TRUE(interpolates(model, request));
    EXPECT_LE(worst_error(model, request), allowed) << seed;
  }
}

TEST(LensFarOnDevices, TracedPlanesKeepEveryTolerance) {
  for (unsigned seed = 0; const double allowed : {1e-2, 1e-5, 1e-7}) {
    const Model model = random_cluster(++seed, 60, Planes::traced);
    const Index tile = seed == 2 ? 77 : 0;
    EXPECT_LE(worst_error(model, {{{-30, 20, -10, 28}, 201, 163}, 2.5, traced_maps, tile, allowed}), allowed) << seed;
  }
  const Model model = random_cluster(4, 60, Planes::traced);
  for (const Grid& grid : {Grid{{3, 3.2, 1, 1.1}, 130, 70}, Grid{{-3000, 3000, -20, 20}, 130, 70}})
    EXPECT_LE(worst_error<float>(model, {grid, 2.5, {Map::alpha_x, Map::alpha_y}, 0, 1e-3}), 1e-3);
}

TEST(LensFarOnDevices, ZoomedAndWideFieldsAndOblongPixels) {
  const Model model = random_cluster(9, 8);
  const double x = model.halos[5].x_arcsec;
  const double y = model.halos[5].y_arcsec;
  for (const Field& field : {Field{x - 0.1, x + 0.1, y - 0.15, y + 0.05}, Field{x + 0.3, x + 0.4, y, y + 0.1},
                             Field{-3000, 3000, -3000, 3000}, Field{-80, 80, y - 1, y + 1}}) {
    EXPECT_LE(worst_error(model, {{field, 270, 200}, normalised, every_map, 0, 1e-4}), 1e-4) << field.x_min;
  }
}

TEST(LensFarOnDevices, FlatHalosOfEachProfile) {
  for (const Halo& halo :
       {make_halo(Profile::dpie, 1.3, -2.1, 0.98, 1200, 0.01, 250), make_halo(Profile::dpie, -3.7, 4, 0.98, 900, 40, 5),
        make_halo(Profile::piemd, 5.3, -2.1, 0.98, 1200), make_halo(Profile::sie, 1.3, -2.1, 0.98, 1200),
        make_halo(Profile::nfw, 1.3, -2.1, 0.98, 1200, 10)}) {
    for (const double allowed : {1e-2, 1e-6}) {
      EXPECT_LE(worst_error({{halo}}, {{{-30, 100, -20, 90}, 520, 300}, normalised, every_map, 0, allowed}), allowed)
          << static_cast<int>(halo.profile);
    }
  }
}

TEST(LensFarOnDevices, RaggedTilesEachSetOfMapsAndSinglePrecision) {
  const Model model = random_cluster(5, 9);
  const Field field{-50, 50, -50, 50};
  for (const Index tile : {7, 33, 100})
    EXPECT_LE(worst_error(model, {{field, 131, 67}, 2, every_map, tile, 1e-5}), 1e-5) << tile;
  EXPECT_LE(worst_error(model, {{field, 2, 2}, 2, every_map, 1, 1e-5}), 1e-5);
  EXPECT_LE(worst_error(model, {{{-50, 50, 0, 0.2}, 2100, 3}, 2, every_map, 0, 1e-12}), tolerance<double>);
  for (const std::vector<Map>& wanted : std::vector<std::vector<Map>>{
           {Map::alpha_y}, {Map::gamma1, Map::mu}, {Map::alpha_x, Map::kappa}, {Map::potential}}) {
    EXPECT_LE(worst_error(model, {{field, 170, 140}, 2, wanted, 0, 1e-6}), 1e-6);
    EXPECT_LE(worst_error<float>(model, {{field, 170, 140}, 2, wanted, 0, 1e-6}), tolerance<float>);
  }
}

TEST(LensFarOnDevices, MoreHalosThanATeamHasBitsFor) {
  Model model = random_cluster(7, 4300);
  for (Halo& halo : model.halos)
    halo = {Profile::dpie, 0.3, halo.x_arcsec, halo.y_arcsec, halo.ellipticity / 2, halo.angle_deg, 60, 0.03, 8};
  EXPECT_LE(worst_error(model, {{{0, 4, 0, 0.6}, 70, 11}, normalised, every_map, 0, 1e-5}), 1e-5);
}

TEST(LensFarOnDevices, EmptyTilesAndAnEmptyTable) {
  using Far = detail::EvaluateFar<double>;
  Graph graph(test::session());
  const auto no_halos = graph.copy_of<detail::Entry<double>>({});
  const auto basis = graph.copy_of<double>(detail::far_basis(4));
  const auto nodes = graph.device_scratch<double>({detail::block_values(4)});
  const auto area = [](int nx, int ny) { return detail::FarTile{1, 1, 3, 4, nx, ny, 0, 0, 4, 1U << detail::MAP_MU}; };
  graph.submit<Far>({area(0, 5), {}}, no_halos, basis, nodes, graph.tile<double>({0, 5}));
  graph.submit<detail::EvaluatePosterior<double>>({area(5, 0), {}, 3, 100}, graph.copy_of<detail::Plane>({}), no_halos,
                                                  basis, nodes, graph.device_scratch<double>({100}),
                                                  graph.tile<double>({5, 0, 3}));
  const auto tile = graph.tile<double>({2, 1});
  graph.submit<Far>({area(2, 1), {}}, no_halos, basis, nodes, tile);
  EXPECT_EQ(graph.fetch(tile), (std::vector<double>{1, 1}));
}

std::vector<Model> samples_of(const Model& model, int count) {
  std::mt19937 random(3);
  std::normal_distribution<double> noise;
  std::vector<Model> samples(count, model);
  for (Model& sample : samples) {
    for (Halo& halo : sample.halos) {
      halo.x_arcsec += 0.3 * noise(random);
      halo.v_disp_km_s *= 1 + 0.02 * noise(random);
    }
  }
  samples.back().halos.pop_back();
  return samples;
}

Spread sorted_spread(std::vector<double> values) {
  std::ranges::sort(values);
  const auto at = [&](double share) {
    const double place = share * static_cast<double>(values.size() - 1);
    return std::lerp(values[static_cast<Index>(place)], values[static_cast<Index>(std::ceil(place))],
                     std::fmod(place, 1));
  };
  return {at(0.16), at(0.5), at(0.84)};
}

/// Of a map's values in all samples, in two passes.
std::vector<double> plain_summaries(Map map, std::vector<double> values) {
  if (map == Map::mu) {
    for (double& value : values) value = std::abs(value);
    const Spread spread = sorted_spread(values);
    return {spread.begin(), spread.end()};
  }
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return {mean, std::sqrt(squares / count)};
}

/// Against each sample's own map. It is relative to 1 + the value, or for mu, whose error grows with it, to a power of
/// that.
template <class T>
double worst_summary(std::span<const Model> samples, const MapRequest& request, Index memory_bytes) {
  const Index pixels = request.grid.nx * request.grid.ny;
  const Shape shape{request.grid.nx, request.grid.ny, 2 * std::ssize(request.maps) + 1};
  std::vector<double> own(shape.size());
  {
    const View<double> all{own.data(), shape};
    Graph graph(test::session(), {.memory_bytes = memory_bytes});
    posterior_maps<T>(graph, samples, request, [all](const Box& box, In<T> planes) {
      for (Index n = 0; n < planes.shape.size(); ++n) {
        const auto [z, p] = std::div(n, box.size());
        all(box.x + p % box.nx, box.y + p / box.nx, z) = planes(p % box.nx, p / box.nx, z);
      }
    });
    graph.finish();
  }
  const std::vector<std::vector<double>> of_ranks = test::session().ranks().gather(own);
  std::vector<std::vector<double>> each;
  for (const Model& sample : samples)
    each.push_back(maps_of<double>(sample, {request.grid, request.z_source, request.maps}));

  double worst = 0;
  for (Index pixel = 0; pixel < pixels && is_root(); ++pixel) {
    for (Index z = 0, plane = 0; z < std::ssize(request.maps); ++z) {
      std::vector<double> values(samples.size());
      for (std::size_t s = 0; s < samples.size(); ++s) values[s] = each[s][z * pixels + pixel];
      for (const double expected : plain_summaries(request.maps[z], values)) {
        double miss = -expected;
        for (const std::vector<double>& of_rank : of_ranks) miss += of_rank[plane * pixels + pixel];
        const double scale = request.maps[z] == Map::mu
                                 ? std::pow(1 + std::ranges::max(plain_summaries(Map::mu, values)), 3)
                                 : 1 + std::abs(expected);
        worst = std::isnan(miss) ? HUGE_VAL : std::max(worst, std::abs(miss) / scale);
        ++plane;
      }
    }
  }
  return worst;
}

TEST(LensPosteriorOnDevices, MapsHaveEachPixelsMomentsAndPercentiles) {
  const std::vector<Model> samples = samples_of(random_cluster(2, 8), 7);
  const Grid grid{{-50, 40, -30, 35}, 141, 70};
  EXPECT_LE(worst_summary<double>(samples, {grid, 2, every_map}, 1 << 20), 1e-7);
  EXPECT_LE(worst_summary<double>(samples, {grid, 2, every_map, 50, 1e-6}, 1 << 30), 1e-6);
  EXPECT_LE(worst_summary<float>(samples, {grid, 2, {Map::alpha_x, Map::alpha_y}, 0, 1e-3}, 1 << 30), 1e-3);
  EXPECT_LE(worst_summary<double>(std::span(samples).first(1), {grid, 2, {Map::mu}}, 1 << 30), 1e-7);
}

TEST(LensPosteriorOnDevices, TracedSamplesMayDifferInTheirPlanes) {
  std::vector<Model> samples = samples_of(random_cluster(2, 8, Planes::traced), 5);
  samples[1].halos[1].z = 1.1;
  samples[2].halos.resize(1);
  samples[3].cosmology.omega_m = 0.5;
  const Grid grid{{-50, 40, -30, 35}, 71, 40};
  EXPECT_LE(worst_summary<double>(samples, {grid, 2, traced_maps}, 1 << 20), 1e-7);
  EXPECT_LE(worst_summary<float>(samples, {grid, normalised, {Map::alpha_y}, 30, 1e-3}, 1 << 30), 1e-3);
}

TEST(LensPosteriorOnDevices, PointsHavePercentiles) {
  const std::vector<Model> samples = samples_of(random_cluster(2, 8), 12);
  const std::vector<Point> list{{1, 2, 2}, {-30, 14, 0.5}, {5, 5, 0.1}, {12, -40, 2}};
  Graph graph(test::session());
  const auto spreads = posterior_points(graph, samples, list);
  ASSERT_EQ(spreads.size(), is_root() ? list.size() : 0);
  for (std::size_t p = 0; p < spreads.size(); ++p) {
    std::array<std::vector<double>, map_count> values;
    for (const Model& sample : samples) {
      const reference::Lensing there = PlainLens(sample, list[p].z_source).at({list[p].x_arcsec, list[p].y_arcsec});
      for (int map = 0; map < map_count; ++map)
        values.at(map).push_back(every_map[map] == Map::mu ? std::abs(there.at(map)) : there.at(map));
    }
    for (int n = 0; n < 3 * map_count; ++n)
      EXPECT_NEAR(spreads[p].at(n / 3).at(n % 3), sorted_spread(values.at(n / 3)).at(n % 3), 1e-7);
  }
}

TEST(LensPosterior, PercentilesOfAnyCountWithTies) {
  std::mt19937 random(1);
  for (std::size_t count = 1; count < 120; ++count) {
    std::vector<double> values(count);
    for (double& value : values) value = static_cast<double>(random() % (count % 3 == 0 ? 4 : 1000));
    for (int which = 0; which < 3; ++which)
      EXPECT_NEAR(spread_of(values).at(which), sorted_spread(values).at(which), 1e-9) << count;
  }
  EXPECT_TRUE(std::isnan(spread_of({})[1]));
}

}  // namespace
}  // namespace startile::lens
