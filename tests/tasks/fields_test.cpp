#include <startile/runtime/error.hpp>
#include <startile/tests/support/fields.hpp>

namespace startile::test {
namespace {

using namespace fields;

constexpr int kinds = static_cast<int>(Values::count);

TEST(FieldsOnDevices, MatchExactArithmetic) {
  for (int seed = 0; seed < 6 * kinds; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Triple size = ragged_size(random);
    const Sample sample(random, size, static_cast<Values>(seed % kinds), between(random, 0, 1));
    Request request = everything();
    vary(request, random, size);
    const Index tile =
        between(random, 0, 1) * between(random, 1 + std::ranges::max(size) / 20, 2 * std::ranges::max(size));
    const Result expected = on_host(sample, request);
    expect_plain(expected, sample, request);
    expect_same_bits(by_graph(sample, request, tile), expected);
    expect_same_bits(by_blocks(sample, request, seed % 3, tile), expected);
    if (seed == 0) expect_same_bits(by_graph(sample, request, -1), expected);
  }
}

TEST(FieldsOnDevices, DerivedQuantitiesFeedOneAnother) {
  for (int seed = 0; seed < 2 * kinds; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    const Triple size = seed == 0 ? Triple{70, 45, 50} : on_each_axis([&](int) { return between(random, 1, 20); });
    const Sample sample(random, size, static_cast<Values>(seed % kinds), 3);
    Request request = with_derived();
    if (seed > 0) vary(request, random, size);
    const Result expected = on_host(sample, request);
    expect_plain(expected, sample, request);
    expect_same_bits(by_graph(sample, request, seed % 4, seed == 0 ? 8 << 20 : 0), expected);
    expect_same_bits(by_blocks(sample, request, seed % 3, seed % 4), expected);
  }
}

// A GPU's thread fills its ladders, and must empty them, only in a large tile.
TEST(FieldsOnDevices, LongRunsFillTheLadders) {
  const bool has_gpu = !session().machine().ranks[0].groups.back().on_host;
  const Triple size{515, 257, has_gpu ? 320 : 12};
  std::vector<double> cells(volume(size));
  Random random(1);
  for (const Values kind : {Values::ordinary, Values::offset, Values::stratified, Values::count}) {
    constexpr Index period = 1000003;
    for (Index n = 0; n < std::ssize(cells); ++n) {
      // The last kind brings each rung as near to its binade's end as terms can.
      cells[n] = n >= period             ? cells[n - period]
                 : kind != Values::count ? draw(kind, random, n, 0)
                                         : (n < 5000 ? 0.25 : 2) - 0x1p-42 * (1 + draw(Values::ordinary, random, n, 0));
    }
    Request request = everything();
    request.derived.clear();
    const Grid grid{{"a"}, size};
    const Result expected = Reducer(request, grid).submit({{cells.data(), Memory::host, size}}).get();
    Graph graph(session());
    const Cuboid own = own_block(size, 2, graph.ranks());
    const Index plane = size[0] * size[1];
    const Tile<const double> tile = graph.borrow(In<double>{cells.data() + own.first[2] * plane, {own.cells()}});
    const int group = narrow(std::ssize(graph.machine().ranks[graph.ranks().rank()].groups)) - 1;
    expect_same_bits(reduce(graph, grid, {{own, {{tile, 0, dense_strides(size)}}, group}}, request), expected);
    expect_same_bits(reduce(graph, {{grid, {field_in_memory(cells.data(), dense_strides(size))}}}, request)[0],
                     expected);
    if (!has_gpu && kind == Values::count) {
      EXPECT_EQ(expected["a"].total.sum, reference::exact_sum(cells));
    }
  }
}

TEST(FieldsOnDevices, NoResultDependsOnTheOthers) {
  Random random(3);
  const Sample sample(random, {33, 17, 9}, Values::ordinary);
  const Result all = on_host(sample, everything());
  for (const Op op : everything().ops) {
    Request request = everything();
    request.ops = {op};
    request.where = false;
    for (const Quantity& quantity : by_graph(sample, request).quantities) {
      if (op == Op::rms_exp && !quantity.has_rms_exp) continue;
      EXPECT_EQ(quantity.total[op], all[quantity.name].total[op]);
    }
  }
}

TEST(FieldsOnDevices, SnapshotsOverlapAndFindTheirOwnRanges) {
  Random random(4);
  std::vector<Sample> samples;
  std::vector<Snapshot> snapshots;
  samples.reserve(kinds);
  snapshots.reserve(kinds);
  for (int kind = 0; kind < kinds; ++kind)
    snapshots.push_back(samples.emplace_back(random, ragged_size(random), static_cast<Values>(kind)).snapshot());
  for (const bool is_logarithmic : {false, true}) {
    Request request = everything();
    request.histogram = {9, {}, is_logarithmic};
    Graph graph(session());
    const std::vector<Result> results = reduce(graph, snapshots, request);
    for (int n = 0; n < kinds; ++n) {
      SCOPED_TRACE(n);
      expect_plain(results.at(n), samples[n], request);
      std::vector<double> inside;
      for (const double v : samples[n].arrays[0].doubles) {
        if (std::isfinite(v) && (v > 0 || !is_logarithmic)) inside.push_back(v);
      }
      if (inside.empty() || std::ranges::min(inside) == std::ranges::max(inside)) continue;
      EXPECT_EQ(results[n]["a"].histogram.lo, std::ranges::min(inside));
      EXPECT_EQ(results[n]["a"].histogram.hi, std::ranges::max(inside));
    }
  }
}

TEST(FieldsOnDevices, BlocksMustCoverTheBoxAndKeepToTheirTiles) {
  Graph graph(session());
  const Grid grid{{"a"}, {4, 4, 4}};
  const Tile<const double> tile = graph.copy_of<double>(std::vector<double>(63));
  EXPECT_THROW(reduce(graph, grid, std::vector<Block>(), {}), InputError);
  EXPECT_THROW(reduce(graph, grid, {{{{}, grid.size}, {{tile, 0, {1, 4, 16}}}}}, {}), InputError);
  const Block half{{{}, {4, 4, 2}}, {{tile, 0, {1, 4, 16}}}};
  EXPECT_THROW(reduce(graph, grid, std::vector(graph.ranks().is_root() ? 2 : 0, half), {}), InputError);
}

TEST(Fields, TheExponentialIsGoodToAUnitOfTheLastPlace) {
  Random random(5);
  std::vector<double> t{-708, std::nextafter(-708, -709), 709.782712893384, std::nextafter(709.782712893384, 710), 0};
  while (t.size() < 20000) t.push_back(std::uniform_real_distribution(-708.0, 709.7)(random));
  const Triple size{std::ssize(t), 1, 1};
  Reducer reducer({.derived = {{Derived::Kind::exp, "x", {"t"}}}, .profile = 0}, {{"t"}, size});
  const std::vector<Statistics>& found = reducer.submit({{t.data(), Memory::host, size}}).get()["x"].profile;
  EXPECT_EQ(found[1].max, 0);
  EXPECT_EQ(found[3].max, HUGE_VAL);
  for (std::size_t n = 0; n < t.size(); ++n) {
    if (n == 1 || n == 3) continue;
    const long double exact = std::exp(static_cast<long double>(t[n]));
    ASSERT_LT(std::abs(found[n].max - exact), std::ldexp(1.0L, std::ilogb(exact) - 52)) << t[n];
  }
}

TEST(Fields, SumsRoundOnceToEven) {
  const auto sum_of = [](std::vector<double> terms) {
    const Triple size{std::ssize(terms), 1, 1};
    const double sum =
        Reducer({.ops = {Op::sum}}, {{"a"}, size}).submit({{terms.data(), Memory::host, size}}).get()["a"].total.sum;
    EXPECT_EQ(sum, reference::exact_sum(terms));
    return sum;
  };
  constexpr double most = std::numeric_limits<double>::max();
  EXPECT_EQ(sum_of({1, 0x1p-53}), 1);
  EXPECT_EQ(sum_of({1, 0x1p-53, 0x1p-1074}), 1 + 0x1p-52);
  EXPECT_EQ(sum_of({-1 - 0x1p-52, -0x1p-53}), -1 - 0x1p-51);
  EXPECT_EQ(sum_of({-1 - 0x1p-52, -0x1p-53, 0x1p-1074}), -1 - 0x1p-52);
  EXPECT_EQ(sum_of({most, most, 0x1p-1074, -most, -most}), 0x1p-1074);
  EXPECT_EQ(sum_of({most, 0x1p970, -0x1p-1074}), most);
  EXPECT_EQ(sum_of({most, 0x1p970}), HUGE_VAL);
}

TEST(Fields, EdgesAreEvenOrGeometric) {
  const Histogram decades{1e-6, 1e6, std::vector<Index>(12), 0, 0, true};
  for (int n = 0; n <= 12; ++n) EXPECT_NEAR(decades.edge(n) / std::pow(10, n - 6), 1, 3e-16);
  const Histogram octaves{1, 1024, std::vector<Index>(10), 0, 0, true};
  for (int n = 0; n <= 10; ++n) EXPECT_EQ(octaves.edge(n), 1 << n);
  EXPECT_EQ((Histogram{0, 1, std::vector<Index>(10)}.edge(3)), 3 * 0.1);
  EXPECT_EQ((Histogram{-1.5e308, 1.5e308, std::vector<Index>(2)}.edge(1)), 0);
}

}  // namespace
}  // namespace startile::test
