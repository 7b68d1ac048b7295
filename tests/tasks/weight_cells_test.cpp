// Imaging weights, against a plain grid that holds every cell.
#include <numbers>
#include <numeric>
#include <random>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/weight_cells.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::radio {
namespace {

using Scheme = Weighting::Scheme;
using test::session;

/// Rows that crowd the middle of the uv plane and reach its edges, with weights over six orders of magnitude.
struct Rows {
  static constexpr Index count = 3000;
  std::vector<double> per_metre{0.9, 0.95, 1};
  std::vector<double> uvw;
  std::vector<double> weights;

  explicit Rows(const Field& field) {
    std::mt19937 random(5);
    std::uniform_real_distribution any(-1.0, 1.0);
    for (Index row = 0; row < count; ++row) {
      const double length = row % 3 == 0 ? 0.49999 : 0.5 * std::pow(any(random), 4);
      uvw.insert(uvw.end(), {length * any(random) / field.dl, length * any(random) / field.dm, 0});
      for (int c = 0; c < 3; ++c) weights.push_back(random() % 9 == 0 ? 0 : std::pow(10, 3 * any(random)));
    }
  }
};

/// `nx` and `ny` are the sides of the whole grid, in cells.
std::vector<double> plain_weights(const Rows& rows, const Weighting& w, const Field& field, int nx, int ny) {
  const double du = 1 / (nx * std::abs(field.dl));
  const double dv = 1 / (ny * field.dm);
  const auto cell_of = [&](std::size_t k) {
    const double* uvw = &rows.uvw[k / 3 * 3];
    const double scale = std::copysign(rows.per_metre[k % 3], uvw[1]);
    return std::pair<int, int>(std::floor(uvw[0] * scale / du), std::floor(uvw[1] * scale / dv));
  };
  std::map<std::pair<int, int>, double> cells;
  for (std::size_t k = 0; k < rows.weights.size(); ++k) {
    if (rows.weights[k] != 0) cells[cell_of(k)] += rows.weights[k];
  }
  double sum = 0;
  double squares = 0;
  for (const auto& [cell, density] : cells)
    std::tie(sum, squares) = std::pair(sum + density, squares + density * density);
  for (auto& [cell, value] : cells) {
    const double briggs = 1 / (1 + value * 25 * std::pow(100, -w.robust) * sum / squares);
    value = w.weight == Scheme::natural ? 1 : w.weight == Scheme::uniform ? 1 / value : briggs;
  }
  std::vector<double> weights = rows.weights;
  for (std::size_t k = 0; k < weights.size(); ++k) {
    if (weights[k] == 0) continue;
    const auto [x, y] = cell_of(k);
    double around = 0;
    double count = 0;
    for (int i = x - 8; i < x + 8; ++i) {
      for (auto cell = cells.lower_bound({i, y - 8}); cell != cells.lower_bound({i, y + 8}); ++cell, ++count)
        around += cell->second;
    }
    const double r = std::hypot(x * du, y * dv);
    const auto ramp = [](double d, double t) {
      return d < 0 ? 0 : d < t ? 0.5 - 0.5 * std::cos(std::numbers::pi * d / t) : 1;
    };
    weights[k] *= std::min(cells.at({x, y}), w.rank_filter > 0 ? w.rank_filter * around / count : HUGE_VAL) *
                  std::exp(-std::pow(std::numbers::pi * w.taper_gaussian * r, 2) / std::log(16)) *
                  ramp(w.maxuv_l - r, w.taper_tukey) * ramp(r - w.minuv_l, w.taper_inner_tukey);
  }
  return weights;
}

TEST(WeightCellsOnDevices, GiveThePlainGridsWeightsFromAnyThreadsAndRanks) {
  const Field field{150, 101, -1e-4, 2e-4};
  const Rows rows(field);
  struct Case {
    Weighting weighting;
    int nx;
    int ny;
  };
  for (const auto& [weighting, nx, ny] :
       {Case{{.weight = Scheme::uniform}, 180, 124},
        Case{{.weight = Scheme::uniform, .rank_filter = 3, .padding = 1}, 152, 104},
        Case{{.weight = Scheme::briggs, .robust = -0.7, .rank_filter = 1.5, .taper_gaussian = 3e-4, .padding = 2.5},
             376,
             256},
        Case{{.minuv_l = 210, .maxuv_l = 3010, .taper_tukey = 2000, .taper_inner_tukey = 1500}, 180, 124},
        Case{{.taper_inner_tukey = 900}, 180, 124}}) {
    const std::vector<double> expected = plain_weights(rows, weighting, field, nx, ny);
    for (const bool is_shared : {true, false}) {
      Graph graph(session());
      const Ranks ranks = is_shared ? graph.ranks() : Ranks();
      const In<double> uvw{rows.uvw.data(), {3, Rows::count}};
      const In<double> per_metre{rows.per_metre.data(), {3}};
      detail::WeightCells cells(weighting, field);
      for (Index first = Index{100} * ranks.rank(); first < Rows::count; first += Index{100} * ranks.size()) {
        graph.scan("test", {}, 1, [&, box = Box{0, first, 3, 100}] {
          cells.add(uvw.part(box), per_metre, In<double>{rows.weights.data(), uvw.shape}.part(box));
        });
      }
      cells.finish(graph, ranks);
      std::vector<double> found = rows.weights;
      const double sum = cells.apply(uvw, per_metre, View<double>{found.data(), uvw.shape});
      EXPECT_NEAR(sum / std::reduce(expected.begin(), expected.end()), 1, 1e-12);
      Index wrong = 0;
      for (std::size_t k = 0; k < found.size(); ++k)
        wrong += std::abs(found[k] - expected[k]) <= 1e-9 * expected[k] ? 0 : 1;
      EXPECT_EQ(wrong, 0) << nx;
      graph.finish();
    }
  }
}

TEST(WeightCells, TakeMemoryOnlyForTheSamplesThatThereAre) {
  const Field field{100000, 100000, -1e-6, 1e-6};  // A full grid would take 58 GB.
  const Weighting weighting{.weight = Scheme::briggs, .rank_filter = 3};
  EXPECT_LT(detail::WeightCells::bytes_for(weighting, field, 2), 300 << 20);
  EXPECT_EQ(detail::WeightCells::bytes_for({}, field, 2), 0);
  const std::array uvw{4e5, -3e5, 0.0};
  const std::array per_metre{1.0, 1.1};
  std::array weights{2.0F, 2.0F};
  Graph graph(session(), {.alone = true});
  detail::WeightCells cells(weighting, field);
  cells.add<float>({uvw.data(), {3}}, {per_metre.data(), {2}}, {weights.data(), {2}});
  cells.finish(graph, {});
  EXPECT_NEAR(cells.apply<float>({uvw.data(), {3}}, {per_metre.data(), {2}}, {weights.data(), {2}}), 4.0 / 26, 1e-7);
}

TEST(WeightCells, RefuseSettingsThatCannotAct) {
  for (const Weighting& bad : {Weighting{.taper_tukey = 5}, Weighting{.taper_inner_tukey = -1},
                               Weighting{.padding = 0.9}, Weighting{.padding = NAN}, Weighting{.rank_filter = 3}})
    EXPECT_THROW(check(bad), InputError);
}

}  // namespace
}  // namespace startile::radio
