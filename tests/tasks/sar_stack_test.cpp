#include <random>
#include <startile/apps/sar/baseline/made_up_stack.hpp>
#include <startile/apps/sar/baseline/plain_geometry.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::sar {
namespace {

using bench::MadeUpScene;

MadeUpScene aircraft_scene() {
  return {.altitude_m = 12500, .speed_m_s = 230, .grid = {0, 0.026, {0.2384, 13500, 6.2457}, true}, .slope = 0.05};
}

/// A pair over made-up hills, with all its results.
struct StackRun {
  static constexpr double untouched = 1e30;

  Shape shape;
  std::vector<std::complex<float>> noise = std::vector<std::complex<float>>(shape.size());
  Coregistration job;
  std::vector<std::complex<float>> slc = {};
  std::array<std::vector<double>, 7> fields = {};  ///< The two offsets, and then the geometry.
  StackResult result = {};

  StackRun(const MadeUpScene& scene, const Shape& size, double baseline_m)
      : shape(size), job{date(scene, 0), {date(scene, baseline_m)}, bench::made_up_dem(scene), false} {
    std::mt19937 random(1);
    std::normal_distribution<float> normal(0, std::sqrt(0.5F));
    for (std::complex<float>& pixel : noise) pixel = {normal(random), normal(random)};
    Burst& burst = job.secondaries[0].bursts[0];
    burst.grid.first_time_s += 1.7 * scene.grid.line_spacing_s;
    burst.phases = {.doppler = {{{0.3, 1e-4}}}, .azimuth_carrier = {{{0}, {-3}, {0.02}}}};
  }

  [[nodiscard]] Acquisition date(const MadeUpScene& scene, double baseline_m) const {
    return bench::made_up_acquisition(scene, {"noise", shape.ny, shape.nx, PixelType::complex64, noise.data()},
                                      baseline_m);
  }

  void run() {
    slc.assign(shape.size(), 0);
    fields.fill(std::vector(shape.size(), untouched));
    const auto field = [&](int n) { return Sink<double>{{fields[n].data(), shape}}; };
    Graph graph(test::session());
    const StackSinks sinks{
        {{{{slc.data(), shape}}, field(0), field(1)}}, {}, {field(2), field(3), field(4), field(5), field(6), NAN}};
    graph.run([&] { result = CoregisterJob(job, sinks).run(graph); });
  }

  /// Visits every `step`-th of this rank's pixels, with its ground point.
  template <class Visit>
  void for_each(Index step, Visit visit) const {
    for (Index at = 0; at < shape.size(); at += step) {
      const Index line = at / shape.nx;
      if (fields[4][at] == untouched) continue;
      visit(at, RadarPlace{static_cast<double>(line), static_cast<double>(at % shape.nx)},
            earth_fixed({fields[2][at], fields[3][at], fields[4][at]}));
    }
  }

  /// Checks the limits that hold in layover too.
  void expect_right(Index step) const {
    const RadarGrid& grid = job.reference.bursts[0].grid;
    for_each(step, [&](Index at, const RadarPlace& pixel, const Vector& point) {
      ASSERT_NEAR(bench::plain_dem_height(job.dem, point), fields[4][at], 0.05) << at;
      const Vector exact = rdr2geo(job.reference.orbit, grid, pixel, fields[4][at]).value_or(Vector{});
      ASSERT_LT(length(point - exact), 0.02) << at;
      const RadarPlace seen =
          geo2rdr(job.secondaries[0].orbit, job.secondaries[0].bursts[0].grid, exact).value_or(RadarPlace{});
      ASSERT_NEAR(pixel.line + fields[0][at], seen.line, 1e-4) << at;
      ASSERT_NEAR(pixel.sample + fields[1][at], seen.sample, 4e-5) << at;
      const auto expected = bench::plain_coregistered(job.reference, job.secondaries[0], pixel, exact);
      ASSERT_LT(std::abs(std::complex<double>(slc[at]) - expected.value_or(0)), 0.01) << at;
    });
  }
};

TEST(SarStackOnDevices, MatchesTheExactGeometryOnRaggedTiles) {
  for (const auto& [shape, tile] : {std::pair(Shape{1100, 141}, 0), {{77, 45}, 7}, {{9, 3}, 0}, {{17, 300}, 130}}) {
    StackRun pair({}, shape, 9);
    pair.job.tile = tile;
    pair.run();
    pair.expect_right(shape.size() / 300 | 1);
    EXPECT_EQ(pair.result.pixels_without_ground, 0);
    pair.for_each(shape.size() / 7 | 1, [&](Index, const RadarPlace& pixel, const Vector& point) {
      EXPECT_LT(length(point - bench::plain_ground_point(pair.job, pixel)), 0.1);
    });
    if (test::session().ranks().size() == 1) {
      EXPECT_EQ(pair.result.secondaries[0].filled_pixels, std::ranges::count(pair.slc, 0.0F));
    }
  }
}

TEST(SarStackOnDevices, HoldsInLayoverAtTheDateLineAndFromAnAircraft) {
  MadeUpScene date_line{.lon_deg = 0};
  const StackRun probe(date_line, {300, 60}, 0);
  date_line.lon_deg = 180 - geodetic(bench::plain_ground_point(probe.job, {30, 150})).lon_deg;
  for (const MadeUpScene& scene : {MadeUpScene{.slope = 0.9}, date_line, aircraft_scene()}) {
    StackRun pair(scene, {300, 60}, 5);
    pair.run();
    pair.expect_right(53);
    EXPECT_EQ(pair.result.pixels_without_ground, 0);
  }
}

TEST(SarStackOnDevices, VoidsFillTheirOwnPixelsAlone) {
  StackRun whole({}, {200, 70}, 5);
  StackRun holed({}, {200, 70}, 5);
  holed.job.dem.read = [read = whole.job.dem.read](const Box& box, float* to) {
    read(box, to);
    for (Index at = 0; at < box.size(); ++at) {
      if ((box.x + at % box.nx) % 20 < 4 && (box.y + at / box.nx) % 16 < 2) to[at] = at % 2 == 0 ? NAN : -32768;
    }
  };
  holed.job.tile = whole.job.tile = 70;
  holed.run();
  EXPECT_GT(holed.result.pixels_without_ground, 1000);
  Dem with_nans = holed.job.dem;
  with_nans.read = [&](const Box& box, float* to) {
    holed.job.dem.read(box, to);
    std::replace(to, to + box.size(), -32768.0F, NAN);
  };
  Index wrong = 0;
  holed.for_each(61, [&](Index at, const RadarPlace& pixel, const Vector& point) {
    const Vector expected = bench::plain_ground_point(whole.job, pixel);
    const bool is_void = std::isnan(bench::plain_dem_height(with_nans, expected));
    wrong += (is_void ? std::isnan(point.x) && holed.slc[at] == 0.0F && holed.fields[0][at] == no_offset
                      : length(point - expected) < 0.1)
                 ? 0
                 : 1;
  });
  EXPECT_EQ(wrong, 0);
}

TEST(SarStackOnDevices, RangesThatDoNotReachTheGroundAreFilled) {
  MadeUpScene scene = aircraft_scene();
  scene.grid.range.starting_range_m = 10400;
  StackRun pair(scene, {600, 16}, 2);
  pair.run();
  pair.for_each(13, [&](Index at, const RadarPlace& pixel, const Vector& point) {
    if (std::isnan(point.x)) {
      EXPECT_TRUE(pixel.sample < 300 && pair.slc[at] == 0.0F) << at;
    } else {
      EXPECT_NEAR(bench::plain_dem_height(pair.job.dem, point), pair.fields[4][at], 0.05);
    }
  });
  EXPECT_GT(pair.result.pixels_without_ground, 16 * 80);
}

TEST(SarGeometry, GroundPointsLieOnTheirCirclesAndComeBack) {
  std::mt19937 random(2);
  const auto uniform = [&](double low, double high) { return std::uniform_real_distribution(low, high)(random); };
  for (int trial = 0; trial < 200; ++trial) {
    MadeUpScene scene{uniform(-180, 180), uniform(-89, 89), uniform(0, 360)};
    scene.grid.looks_left = trial % 2 == 0;
    const Orbit orbit = bench::made_up_acquisition(scene, {"", 9000, 1}, 0).orbit;
    const RadarPlace pixel{uniform(0, 9000), uniform(0, 60000)};
    const double height = uniform(-400, 8800);
    const Vector point = rdr2geo(orbit, scene.grid, pixel, height).value_or(Vector{});
    const auto [radar, velocity, acceleration] = orbit.at(scene.grid.time_of(pixel.line));
    // The path is a circle at a constant speed.
    ASSERT_NEAR(length(velocity), scene.speed_m_s, 1e-6);
    ASSERT_NEAR(length(acceleration) * length(radar), dot(velocity, velocity), 10);
    ASSERT_NEAR(length(point - radar), scene.grid.range_of(pixel.sample), 1e-6);
    ASSERT_NEAR(dot(point - radar, velocity) / scene.speed_m_s, 0, 1e-6);
    ASSERT_NEAR(geodetic(point).height_m, height, 1e-6);
    ASSERT_LT(length(earth_fixed(geodetic(point)) - point), 1e-6);
    const RadarPlace back = geo2rdr(orbit, scene.grid, point).value_or(RadarPlace{-1, -1});
    ASSERT_NEAR(back.line, pixel.line, 1e-6);
    ASSERT_NEAR(back.sample, pixel.sample, 1e-6);
    scene.grid.looks_left = !scene.grid.looks_left;
    ASSERT_FALSE(geo2rdr(orbit, scene.grid, point));
  }
}

TEST(SarGeometry, BadOrbitsAreRefused) {
  const auto states = [](double speed, double last_time) {
    std::vector<StateVector> all;
    for (const double time : {0.0, 10.0, 20.0, last_time}) all.push_back({time, {7e6, 7000 * time, 0}, {0, speed, 0}});
    return all;
  };
  EXPECT_TRUE(Orbit("a", states(7000, 30)).spans(0, 30));
  EXPECT_FALSE(Orbit("a", states(7000, 30)).spans(0, 31));
  EXPECT_FALSE(Orbit("a", states(7000, 200)).spans(15, 25));
  EXPECT_THROW(Orbit("a", states(7, 30)), InputError);
  EXPECT_THROW(Orbit("a", states(7000, 20)), InputError);
  EXPECT_THROW(Orbit("a", {}), InputError);
}

}  // namespace
}  // namespace startile::sar
