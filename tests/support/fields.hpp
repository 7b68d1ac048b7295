// Random fields, and what the plain reference makes of them.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <random>
#include <startile/tasks/fields.hpp>
#include <startile/tasks/fields/reducer.hpp>
#include <startile/tests/reference/fields.hpp>
#include <startile/tests/reference/fields_geometry.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::test {

using Random = std::mt19937_64;

inline Index between(Random& random, Index least, Index most) {
  return std::uniform_int_distribution<Index>(least, most)(random);
}

enum class Values { ordinary, cancelling, subnormal, huge, every_binade, offset, stratified, few, odd, large, count };

inline double draw(Values kind, Random& random, Index n, double before) {
  const double u = std::uniform_real_distribution(-1.0, 1.0)(random);
  const auto scaled = [&](Index least, Index most) { return std::ldexp(u, narrow(between(random, least, most))); };
  switch (kind) {
    case Values::cancelling:
      return n % 7 == 0 ? 1e-30 * u : n % 2 == 1 ? -before : scaled(0, 60);
    case Values::subnormal:
      return scaled(-1074, -1000);
    case Values::huge:
      return n % 2 == 1 ? -before * (1 - 1e-16) : scaled(1015, 1024);
    case Values::every_binade:
      return scaled(-1070, 500);
    case Values::offset:
      return 1e9 + u;
    case Values::stratified:
      return std::ldexp(u, narrow(100 - n / 16 % 300));
    case Values::few:
      return std::round(2 * u) * (n % 5 == 0 ? -0.0 : 1);
    case Values::odd:
      return between(random, 0, 300) > 0 ? u
                                         : std::array<double, 4>{NAN, -NAN, HUGE_VAL, -HUGE_VAL}[between(random, 0, 3)];
    case Values::large:
      return 360 * u;
    default:
      return u * std::uniform_real_distribution(-1.0, 1.0)(random);
  }
}

/// Fields a, b, c and d, each of either precision and either order.
struct Sample {
  struct Array {
    std::vector<double> doubles;
    std::vector<float> singles;
    Triple strides;
    Index first;
  };
  fields::Grid grid;
  std::vector<Array> arrays;

  Sample(Random& random, const Triple& size, Values kind, Index ghosts = 0)
      : grid{{"a", "b", "c", "d"}, size, {ghosts, ghosts, ghosts}, {{0.5, 0.3, 2}}} {
    const Triple stored = Cuboid{{}, size}.grown(grid.ghosts).size;
    for (int field = 0; field < 4; ++field) {
      Array& array = arrays.emplace_back();
      array.strides = dense_strides(stored, between(random, 0, 3) == 0 ? z_fastest : x_fastest);
      array.first = offset_of(grid.ghosts, array.strides);
      for (Index n = 0; n < volume(stored); ++n)
        array.doubles.push_back(
            draw(field == 3 ? Values::ordinary : kind, random, n, n > 0 ? array.doubles.back() : 1));
      if (between(random, 0, 3) > 0) continue;
      array.singles.assign(array.doubles.begin(), array.doubles.end());
      array.doubles.assign(array.singles.begin(), array.singles.end());
    }
  }

  [[nodiscard]] double at(int field, const Triple& place) const {
    return arrays[field].doubles[arrays[field].first + offset_of(place, arrays[field].strides)];
  }

  [[nodiscard]] fields::Snapshot snapshot() const {
    fields::Snapshot all{grid, {}};
    for (const Array& a : arrays) {
      all.fields.push_back(a.singles.empty() ? fields::field_in_memory(&a.doubles[a.first], a.strides)
                                             : fields::field_in_memory(&a.singles[a.first], a.strides));
    }
    return all;
  }

  [[nodiscard]] std::vector<fields::View> views(const Cuboid& block) const {
    std::vector<fields::View> all;
    for (const Array& a : arrays) {
      const Index first = block.cells() > 0 ? a.first + offset_of(block.first, a.strides) : 0;
      all.push_back({a.singles.empty() ? fields::Pointer(&a.doubles[first]) : fields::Pointer(&a.singles[first]),
                     fields::Memory::host, block.size, a.strides, block.first});
    }
    return all;
  }

  [[nodiscard]] double curl(int axis, const Triple& place) const {
    const auto slope = [&](int field, int along) {
      const auto difference = [&](Index n) {
        Triple ahead = place;
        Triple behind = place;
        ahead[along] += n;
        behind[along] -= n;
        return at(field, ahead) - at(field, behind);
      };
      return (45 * difference(1) - 9 * difference(2) + difference(3)) / (60 * std::array{0.5, 0.3, 2.0}[along]);
    };
    return slope((axis + 2) % 3, (axis + 1) % 3) - slope((axis + 1) % 3, (axis + 2) % 3);
  }

  /// Of a quantity of `everything` or `with_derived`.
  [[nodiscard]] reference::Cell cell(const std::string& name, const Triple& place) const {
    using reference::own_exp;
    const auto scalar = [&](double v) { return reference::Cell{place, v, own_exp(2 * v)}; };
    const auto dot = [](const std::array<double, 3>& u, const std::array<double, 3>& v) {
      return std::fma(u[2], v[2], std::fma(u[1], v[1], u[0] * v[0]));
    };
    const auto vector = [&](const std::array<double, 3>& u) {
      return reference::Cell{place, std::sqrt(dot(u, u)), own_exp(2 * u[0]) + own_exp(2 * u[1]) + own_exp(2 * u[2])};
    };
    if (name.size() == 1) return scalar(at(name[0] - 'a', place));
    const std::array u{at(0, place), at(1, place), at(2, place)};
    if (name == "vector") return vector(u);
    if (name == "alfven") return {place, std::sqrt(dot(u, u) / own_exp(at(3, place))), 0};
    if (name == "density") return scalar(own_exp(at(3, place)));
    if (name == "flux") return scalar(own_exp(at(3, place)) * u[2]);
    const std::array turn{curl(0, place), curl(1, place), curl(2, place)};
    return name == "curl" ? vector(turn) : scalar(name == "helicity" ? dot(u, turn) : turn[1]);
  }
};

inline fields::Request everything() {
  using enum fields::Op;
  using Kind = fields::Derived::Kind;
  return {.ops = {min, max, sum, mean, rms, rms_exp, std},
          .derived = {{Kind::vector, "vector", {"a", "b", "c"}}, {Kind::alfven, "alfven", {"vector", "d"}}},
          .where = true};
}

inline fields::Request with_derived() {
  using Kind = fields::Derived::Kind;
  fields::Request request = everything();
  request.fields = {"curl.y"};
  request.derived.insert(request.derived.end(), {{Kind::dot, "helicity", {"vector", "curl"}},
                                                 {Kind::curl, "curl", {"a", "b", "c"}},
                                                 {Kind::exp, "density", {"d"}},
                                                 {Kind::dot, "flux", {"density", "vectorz"}}});
  return request;
}

/// Stretches every axis, and picks a system and walls. With `has_axis`, r starts at 0.
inline void bend(fields::Grid& grid, Random& random, bool has_axis = false) {
  // A long double's sine, rounded again, is not always the nearest double, so spheres have few colatitudes.
  grid.system = static_cast<fields::System>(between(random, 0, grid.size[1] <= 25 ? 2 : 1));
  grid.spacing.reset();
  for (int a = 0; a < 3; ++a) {
    fields::Axis& axis = grid.axes[a] = {.is_periodic = between(random, 0, 1) == 0, .is_stretched = true};
    const double rate = std::uniform_real_distribution(0.5, 1.0)(random) / static_cast<double>(grid.size[a]);
    for (Index n = -grid.ghosts[a]; n < grid.size[a] + grid.ghosts[a]; ++n) {
      const double growth = std::exp(rate * static_cast<double>(n));
      axis.coordinates.push_back(growth - (has_axis && a == 0 ? 1 : 0));
      axis.inverse_spacing.push_back(1 / (rate * growth));
      axis.stretching.push_back(-1 / growth);
    }
  }
}

/// Makes a sample with three ghost layers a magnetic run, and asks for its quantities.
inline fields::Request as_run(Sample& sample, bool has_linear_density) {
  sample.grid.fields = {"ax", "ay", "az", has_linear_density ? "rho" : "lnrho"};
  sample.grid.physics = {.mu0 = 2.5, .imposed_field = {0.5, -1, 2}, .has_linear_density = has_linear_density};
  for (double& value : sample.arrays[3].doubles) value = std::abs(value);
  for (float& value : sample.arrays[3].singles) value = std::abs(value);
  return {.fields = {{"bb.x", "bb.y", "bb.z", "jj.x", "jj.y", "jj.z", "rho"}},
          .derived = {{fields::Derived::Kind::alfven, "va", {"bb", "rho"}}}};
}

inline void vary(fields::Request& request, Random& random, const Triple& size) {
  for (int a = 0; a < 3 && between(random, 0, 1) == 0; ++a) {
    request.box_first[a] = between(random, 0, size[a] - 1);
    request.box_end[a] = between(random, request.box_first[a] + 1, size[a]);
  }
  if (between(random, 0, 1) == 0) request.profile = narrow(between(random, 0, 2));
  request.skip_nan = between(random, 0, 1) == 0;
  request.histogram = {
      std::array<Index, 4>{0, 1, 13, 5000}[between(random, 0, 3)], {{0.125, 1}}, between(random, 0, 2) == 0};
  if (request.histogram.bins == 0) request.histogram = {};
}

/// Every number to its last bit, and with `std` or without.
inline std::string text_of(const fields::Statistics& s, bool has_rms_exp, bool has_std) {
  const auto bits = [](double x) { return std::isnan(x) ? "nan" : fmt::format("{:a}", x); };
  const auto place = [](const std::optional<Triple>& at) { return at ? fmt::format("{}", fmt::join(*at, ",")) : "-"; };
  return fmt::format("{} {} {} min {} max {} sum {} mean {} rms {} rms_exp {} std {} integral {} at {} {} {}", s.count,
                     s.nan, s.inf, bits(s.min), bits(s.max), bits(s.sum), bits(s.mean), bits(s.rms),
                     has_rms_exp ? bits(s.rms_exp) : "", has_std ? bits(s.std) : "", bits(s.integral), place(s.min_at),
                     place(s.max_at), place(s.nan_at));
}

inline void expect_plain(const fields::Statistics& found, const std::vector<reference::Cell>& cells,
                         const fields::Request& request, fields::Weights weights, bool has_rms_exp) {
  const fields::Statistics expected =
      std::ranges::count(request.ops, fields::Op::integral) > 0
          ? reference::weighted_statistics(cells, request.skip_nan, weights == fields::Weights::volume)
          : reference::statistics(cells, request.skip_nan);
  EXPECT_EQ(text_of(found, has_rms_exp, false), text_of(expected, has_rms_exp, false));
  EXPECT_EQ(std::isnan(found.std), std::isnan(expected.std));
  // Squares lose digits below 1e-146.
  if (expected.std > 1e-140 || expected.std == 0) {
    EXPECT_NEAR(found.std, expected.std, 1e-14 * expected.std);
  }
}

inline void expect_plain(const fields::Result& result, const Sample& sample, const fields::Request& request) {
  const Cuboid& box = result.box;
  for (const fields::Quantity& quantity : result.quantities) {
    SCOPED_TRACE(quantity.name);
    std::vector<reference::Cell> cells;
    std::vector<std::vector<reference::Cell>> planes(request.profile ? box.size[*request.profile] : 0);
    for (Index n = 0; n < box.cells(); ++n) {
      const Triple within = on_each_axis([&](int a) { return n / dense_strides(box.size)[a] % box.size[a]; });
      cells.push_back(sample.cell(quantity.name, on_each_axis([&](int a) { return box.first[a] + within[a]; })));
      const auto weighed = [&](reference::Cell cell, int omitted) {
        if (!sample.grid.is_even()) cell.volume = reference::cell_volume(sample.grid, cell.place, omitted);
        return cell;
      };
      cells.back() = weighed(cells.back(), -1);
      if (request.profile) planes[within[*request.profile]].push_back(weighed(cells.back(), *request.profile));
    }
    expect_plain(quantity.total, cells, request, result.weights, quantity.has_rms_exp);
    ASSERT_EQ(quantity.profile.size(), planes.size());
    for (std::size_t n = 0; n < planes.size(); n += 1 + planes.size() / 8)
      expect_plain(quantity.profile[n], planes[n], request, result.weights, quantity.has_rms_exp);

    const fields::Histogram& histogram = quantity.histogram;
    ASSERT_EQ(std::ssize(histogram.counts), request.histogram.bins);
    if (request.histogram.bins == 0) continue;
    std::vector<double> edges;
    for (Index n = 0; n <= request.histogram.bins; ++n) edges.push_back(histogram.edge(n));
    std::vector<Index> counts{histogram.below};
    counts.insert(counts.end(), histogram.counts.begin(), histogram.counts.end());
    counts.push_back(histogram.above);
    EXPECT_EQ(counts, reference::histogram(cells, edges));
  }
}

inline void expect_same_bits(const fields::Result& found, const fields::Result& expected) {
  ASSERT_EQ(found.quantities.size(), expected.quantities.size());
  for (const fields::Quantity& other : expected.quantities) {
    const fields::Quantity& own = found[other.name];
    EXPECT_EQ(text_of(own.total, true, true), text_of(other.total, true, true)) << own.name;
    ASSERT_EQ(own.profile.size(), other.profile.size());
    for (std::size_t n = 0; n < own.profile.size(); ++n)
      ASSERT_EQ(text_of(own.profile[n], true, true), text_of(other.profile[n], true, true)) << own.name << ' ' << n;
    EXPECT_EQ(own.histogram.counts, other.histogram.counts) << own.name;
    // Limb for limb, which shows what the rounding would hide.
    if (own.partials.empty() || other.partials.empty()) continue;
    constexpr std::size_t word_bytes = sizeof(fields::Partial) - sizeof(Index);
    for (std::size_t n = 0; n < own.partials.size(); ++n) {
      ASSERT_TRUE(std::ranges::equal(std::as_bytes(std::span(&own.partials[n], 1)).first(word_bytes),
                                     std::as_bytes(std::span(&other.partials[n], 1)).first(word_bytes)))
          << own.name << ' ' << n;
    }
  }
}

/// On this thread alone.
inline fields::Result on_host(const Sample& sample, const fields::Request& request) {
  return fields::Reducer(request, sample.grid).submit(sample.views({{}, sample.grid.size})).get();
}

/// This rank's part of the grid, which may be empty.
inline Cuboid own_block(const Triple& size, int axis, const Ranks& ranks) {
  Cuboid block{{}, size};
  block.first[axis] = size[axis] * ranks.rank() / ranks.size();
  block.size[axis] = size[axis] * (ranks.rank() + 1) / ranks.size() - block.first[axis];
  return block;
}

inline fields::Result by_graph(const Sample& sample, const fields::Request& request, Index tile = 0,
                               Index memory_bytes = 0) {
  Graph graph(session(), {.memory_bytes = memory_bytes});
  return reduce(graph, {sample.snapshot()}, request, tile).at(0);
}

inline fields::Result by_blocks(const Sample& sample, const fields::Request& request, int axis, Index tile) {
  Graph graph(session());
  fields::Block block{own_block(sample.grid.size, axis, graph.ranks()),
                      {},
                      narrow(std::ssize(graph.machine().ranks[graph.ranks().rank()].groups)) - 1};
  for (const Sample::Array& a : sample.arrays) {
    fields::Block::Cells& cells = block.fields.emplace_back(
        fields::Block::Cells{{}, a.first + offset_of(block.interior.first, a.strides), a.strides});
    if (a.singles.empty()) cells.tile = Tile<const double>(graph.copy_of<double>(a.doubles));
    if (!a.singles.empty()) cells.tile = Tile<const float>(graph.copy_of<float>(a.singles));
  }
  return reduce(graph, sample.grid, {block}, request, tile);
}

inline Triple ragged_size(Random& random) {
  const std::array<Triple, 6> most{{{1, 1, 1}, {5, 5, 5}, {70, 20, 9}, {3000, 2, 1}, {2, 2, 700}, {9, 300, 3}}};
  const Triple& own = most[between(random, 0, 5)];
  return on_each_axis([&](int a) { return between(random, 1, own[a]); });
}

}  // namespace startile::test
