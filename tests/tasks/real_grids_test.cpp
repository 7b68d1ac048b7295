// Fields on stretched, cylindrical and spherical grids.
#include <startile/runtime/error.hpp>
#include <startile/tests/support/fields.hpp>

namespace startile::test {
namespace {

using namespace fields;

constexpr int kinds = static_cast<int>(Values::count);

TEST(RealGridsOnDevices, WeightedSumsMatchExactArithmetic) {
  for (int seed = 0; seed < 4 * kinds; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Triple size = ragged_size(random);
    Sample sample(random, size, static_cast<Values>(seed % kinds), between(random, 0, 1));
    bend(sample.grid, random, seed % 4 == 0);
    Request request = everything();
    request.ops.push_back(Op::integral);
    if (seed % 3 == 0) request.weights = Weights::cells;
    vary(request, random, size);
    const Index tile =
        between(random, 0, 1) * between(random, 1 + std::ranges::max(size) / 20, 2 * std::ranges::max(size));
    const Result expected = on_host(sample, request);
    EXPECT_EQ(expected.weights, request.weights.value_or(Weights::volume));
    expect_plain(expected, sample, request);
    expect_same_bits(by_graph(sample, request, tile), expected);
    expect_same_bits(by_blocks(sample, request, seed % 3, tile), expected);
  }
}

TEST(RealGridsOnDevices, NoResultDependsOnTheOthers) {
  Random random(3);
  Sample sample(random, {33, 17, 9}, Values::ordinary);
  bend(sample.grid, random);
  Request request = everything();
  request.ops.push_back(Op::integral);
  const Result all = on_host(sample, request);
  for (const Op op : std::vector(request.ops)) {
    request.ops = {op};
    request.profile = static_cast<int>(op) % 3;
    request.histogram.bins = static_cast<int>(op) % 2;
    for (const Quantity& quantity : by_graph(sample, request).quantities) {
      if (op == Op::rms_exp && !quantity.has_rms_exp) continue;
      EXPECT_EQ(quantity.total[op], all[quantity.name].total[op]);
    }
  }
}

// A GPU's thread fills its ladders, and must empty them, only in a large tile.
TEST(RealGridsOnDevices, LongRunsFillTheLadders) {
  const bool has_gpu = !session().machine().ranks[0].groups.back().on_host;
  Grid grid{{"a"}, {515, 257, has_gpu ? 320 : 6}};
  std::vector<double> cells(volume(grid.size));
  Random random(1);
  bend(grid, random);
  for (const Values kind : {Values::ordinary, Values::offset, Values::stratified}) {
    constexpr Index period = 1000003;
    for (Index n = 0; n < std::ssize(cells); ++n) cells[n] = n >= period ? cells[n - period] : draw(kind, random, n, 0);
    const Request request{.ops = everything().ops};
    const Result expected = Reducer(request, grid).submit({{cells.data(), Memory::host, grid.size}}).get();
    Graph graph(session());
    const Cuboid own = own_block(grid.size, 2, graph.ranks());
    const Triple strides = dense_strides(grid.size);
    const Tile<const double> tile = graph.borrow(In<double>{cells.data() + own.first[2] * strides[2], {own.cells()}});
    const int group = narrow(std::ssize(graph.machine().ranks[graph.ranks().rank()].groups)) - 1;
    expect_same_bits(reduce(graph, grid, {{own, {{tile, 0, strides}}, group}}, request), expected);
  }
}

TEST(RealGridsOnDevices, ARunsQuantitiesMatchTheirFormulas) {
  for (int seed = 0; seed < 8; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Triple size = on_each_axis([&](int a) { return between(random, 2, a == seed % 3 ? 40 : 6); });
    Sample sample(random, size, Values::ordinary, 3);
    bend(sample.grid, random);
    sample.grid.system = static_cast<System>(seed % 3);
    const Request request = as_run(sample, seed % 2 == 1);
    const Physics& physics = sample.grid.physics.value();
    const Result found = on_host(sample, request);
    expect_same_bits(by_graph(sample, request, seed % 4), found);
    expect_same_bits(by_blocks(sample, request, seed % 3, seed % 4), found);

    std::map<std::string, std::vector<reference::Cell>> cells;
    for (Index n = 0; n < volume(size); ++n) {
      const Triple place = on_each_axis([&](int a) { return n / dense_strides(size)[a] % size[a]; });
      const auto note = [&](const std::string& name, long double value) {
        cells[name].push_back({place, static_cast<double>(value), 0, reference::cell_volume(sample.grid, place, -1)});
      };
      const auto [b, j] = reference::curls_at(
          sample.grid, [&](int c, const Triple& at) { return sample.at(c, at); },
          {physics.imposed_field[0], physics.imposed_field[1], physics.imposed_field[2]}, place);
      for (int c = 0; c < 3; ++c) {
        note(fmt::format("bb.{}", "xyz"[c]), b[c]);
        note(fmt::format("jj.{}", "xyz"[c]), j[c] / physics.mu0);
      }
      const long double stored = sample.at(3, place);
      const long double density = physics.has_linear_density ? stored : std::exp(stored);
      note("rho", density);
      note("va", std::hypot(b[0], b[1], b[2]) / std::sqrt(physics.mu0 * density));
    }
    for (const auto& [name, own] : cells) {
      const Statistics expected = reference::weighted_statistics(own, false, true);
      for (const Op op : request.ops)
        EXPECT_NEAR(found[name].total[op], expected[op], 1e-13 * std::max(-expected.min, expected.max)) << name;
    }
  }
}

TEST(RealGridsOnDevices, TheTemperatureTakesTheLogarithmOfAnyDensity) {
  std::vector<double> rho{1, 0x1p-1074, 0x1p-1001, 1.7e308, 1.4142135623730951, 0.7071067811865475,
                          0, HUGE_VAL,  -1,        NAN};
  Random random(6);
  while (rho.size() < 300) rho.push_back(std::exp(std::uniform_real_distribution(-20.0, 20.0)(random)));
  const std::vector<double> entropy(rho.size(), 0.25);
  const Grid grid{.fields = {"rho", "ss"},
                  .size = {1, 1, std::ssize(rho)},
                  .physics = Physics{.gamma = 1.5, .cp = 3, .cs0 = 3, .rho0 = 4}};
  Graph graph(session());
  const Snapshot snapshot{grid, {field_in_memory(rho.data(), {1, 1, 1}), field_in_memory(entropy.data(), {1, 1, 1})}};
  const Result found = reduce(graph, {snapshot}, {.fields = {{"TT"}}, .profile = 2}).at(0);
  for (std::size_t n = 0; n < rho.size(); ++n) {
    const auto expected = static_cast<double>(6 * std::exp(0.125L) * std::sqrt(rho[n] / 4.0L));
    const double own = found["TT"].profile[n].max;
    if (std::isnormal(expected)) {
      EXPECT_NEAR(own / expected, 1, 3e-16 * (3 + std::abs(std::log(rho[n])))) << rho[n];
    } else {
      EXPECT_TRUE(own == expected || (std::isnan(own) && std::isnan(expected))) << rho[n];
    }
  }
}

TEST(RealGrids, CoordinatesAloneGiveTheSpacing) {
  Random random(7);
  Sample sample(random, {30, 25, 28}, Values::ordinary, 3);
  bend(sample.grid, random);
  const Request request = as_run(sample, false);
  const Result expected = on_host(sample, request);
  for (const bool has_ghosts : {true, false}) {
    for (Axis& axis : sample.grid.axes) {
      axis.inverse_spacing = axis.stretching = {};
      if (!has_ghosts) axis.coordinates = std::vector(axis.coordinates.begin() + 3, axis.coordinates.end() - 3);
    }
    for (const Quantity& quantity : on_host(sample, request).quantities)
      EXPECT_NEAR(quantity.total.rms / expected[quantity.name].total.rms, 1, 1e-7) << quantity.name;
  }
}

TEST(RealGrids, TheAxisOfACylinderHasNoVolumeButHasAProfile) {
  const std::vector<double> cells(std::size_t{10} * 7 * 7, 2);
  Grid grid{.fields = {"a"}, .size = {4, 1, 1}, .ghosts = {3, 0, 0}, .system = System::cylindrical};
  grid.axes[0] = {.coordinates = {0, 1, 2, 3}, .is_periodic = false};
  const Request request{
      .ops = {Op::mean, Op::integral}, .derived = {{Derived::Kind::curl, "c", {"a", "a", "a"}}}, .profile = 0};
  const Result found = Reducer(request, grid).submit({{cells.data() + 3, Memory::host, grid.size}}).get();
  EXPECT_DOUBLE_EQ(found["a"].total.integral, 2 * 9 * std::numbers::pi);
  EXPECT_EQ(found["a"].profile[0].mean, 2);
  EXPECT_EQ(found.coordinates, grid.axes[0].coordinates);
  EXPECT_EQ(found["c"].profile[0].mean, 0);
  EXPECT_DOUBLE_EQ(found["c"].profile[2].mean, 1);
}

TEST(RealGrids, WeightedPartialsMergeIntoAveragesOverTime) {
  Random random(8);
  Sample sample(random, {9, 8, 7}, Values::ordinary);
  bend(sample.grid, random);
  const Quantity found = on_host(sample, everything())["a"];
  Partial twice = found.partials.at(0);
  twice.merge(found.partials.at(0));
  EXPECT_EQ(twice.statistics().mean, found.total.mean);
  EXPECT_EQ(twice.statistics().std, found.total.std);
  EXPECT_EQ(twice.statistics().integral, 2 * found.total.integral);
}

TEST(RealGrids, RefusesWhatItCannotKnow) {
  const auto refuses = [](const Request& request, const auto& change) {
    Grid grid{.fields = {"a"}, .size = {3, 3, 3}, .ghosts = {3, 3, 3}, .spacing = {{1, 1, 1}}};
    change(grid);
    EXPECT_THROW(Reducer(request, grid), InputError);
  };
  const Request integral{.ops = {Op::integral}};
  refuses(integral, [](Grid& grid) { grid.spacing.reset(); });
  refuses(integral, [](Grid& grid) { grid.system.reset(); });
  refuses(integral, [](Grid& grid) { grid.axes[1].is_periodic.reset(); });
  refuses({}, [](Grid& grid) { grid.system = System::spherical; });
  refuses({}, [](Grid& grid) { grid.axes[0].coordinates = {1, 2, 4, 8}; });
  refuses({}, [](Grid& grid) { grid.axes[0].coordinates = {4, 2, 1}; });
  refuses({}, [](Grid& grid) { grid.system = System::cylindrical, grid.axes[0].coordinates = {-1, 0, 1}; });
  refuses({.spacing = {{1, 1, 1}}}, [](Grid&) {});
  refuses({.histogram = {.is_logarithmic = true}}, [](Grid&) {});
  refuses({.fields = {{"bb"}}}, [](Grid& grid) { grid.physics.emplace(); });
}

}  // namespace
}  // namespace startile::test
