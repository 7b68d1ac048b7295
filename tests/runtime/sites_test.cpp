#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <random>
#include <startile/runtime/detail/scheduling/sites.hpp>

namespace startile::detail {
namespace {

TEST(Sites, ComeFastestFirstWithoutThoseFarSlowerThanAnotherOfTheirRank) {
  const Rank with_card{{{.count = 8}, {.kind = Kind::cuda}}};
  const Machine machine{{Rank{{{.count = 2}}}, with_card, with_card}, nullptr};
  const Load load{.model = {"cell"}, .work = {1}, .kinds = kind_bit(Kind::cpu) | kind_bit(Kind::cuda)};
  const auto places = [&](bool keeps_slow) {
    int predictions = 0;
    const auto predict = [&](const Rank&, Site site) {
      ++predictions;
      site.seconds = site.is_device ? 1 : 80.0 / site.workers;
      return site;
    };
    std::vector<std::pair<int, int>> found;
    for (const Site& site : ranked_sites<Site>(machine, load, keeps_slow, predict))
      found.emplace_back(site.rank, site.group);
    EXPECT_EQ(predictions, 3);
    return found;
  };
  EXPECT_EQ(places(false), (std::vector<std::pair<int, int>>{{1, 1}, {2, 1}, {0, 0}}));
  EXPECT_EQ(places(true), (std::vector<std::pair<int, int>>{{1, 1}, {2, 1}, {1, 0}, {2, 0}, {0, 0}}));
}

TEST(Sites, BalancedRunsCoverTheItemsAndAreNearTheBestCut) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const Range items{3, 4 + trial % 30};
    std::array<double, 3> pace{};
    for (double& each : pace) each = std::uniform_real_distribution(0.1, 5.0)(random);
    const auto seconds = [&](int site, int begin, int end) { return pace[site] * (end * end - begin * begin); };
    const auto longest = [&](int a, int b) {
      return std::max({seconds(0, items.begin, a), seconds(1, a, b), seconds(2, b, items.end)});
    };
    double best = HUGE_VAL;
    for (int a = items.begin; a <= items.end; ++a) {
      for (int b = a; b <= items.end; ++b) best = std::min(best, longest(a, b));
    }
    const std::vector<Range> runs = balanced_runs(3, items, seconds);
    EXPECT_EQ((std::array{items.begin, runs[0].end, runs[1].end, runs[2].end}),
              (std::array{runs[0].begin, runs[1].begin, runs[2].begin, items.end}));
    EXPECT_LE(longest(runs[0].end, runs[1].end), 1.012 * best);
  }
}

}  // namespace
}  // namespace startile::detail
