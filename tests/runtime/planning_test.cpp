// Plans for machines that are not here.
#include <random>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/scheduling/bound.hpp>
#include <startile/runtime/detail/session/allotment.hpp>
#include <startile/runtime/detail/session/fair_part.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::detail {
namespace {

const WorkerGroup cores{.name = "core", .count = 15, .busy = 15};
const WorkerGroup card{.kind = Kind::cuda, .name = "card", .on_host = false, .memory_bytes = Index{16} << 30};
const Load cell{.model = {"cell"}, .work = {1}, .bytes_down = 16, .kinds = kind_bit(Kind::cpu) | kind_bit(Kind::cuda)};
constexpr double core_seconds = 5e-7;
constexpr double card_seconds = core_seconds / 700;

Machine machine_of(const std::vector<std::vector<WorkerGroup>>& ranks, Index memory_bytes = Index{2} << 30) {
  auto models = std::make_shared<Models>();
  models->set({ModelKey::of(cell.model, cores), {2e-6, {core_seconds}, Source::learned}});
  models->set({ModelKey::of(cell.model, card), {2e-5, {card_seconds}, Source::learned}});
  models->set({ModelKey::of(link_down(), card), {1e-5, {2e-11}, Source::learned}});
  Machine machine{{}, models};
  for (const auto& groups : ranks) machine.ranks.push_back({groups, memory_bytes});
  return machine;
}

TEST(Tiling, CoversEveryCellOnceWithinTheMemory) {
  std::mt19937 random(1);
  const auto upto = [&](Index most) { return std::uniform_int_distribution<Index>(1, most)(random); };
  for (int trial = 0; trial < 300; ++trial) {
    SCOPED_TRACE(trial);
    std::vector<std::vector<WorkerGroup>> ranks(upto(5), {cores});
    for (auto& groups : ranks) {
      groups.resize(upto(3), card);
      groups[0].computes = upto(2) == 1;
    }
    const Index memory = upto(4) << 18;
    TilingRequest request{upto(trial % 3 == 0 ? 5 : 400),
                          upto(trial % 4 == 0 ? 1 : 400),
                          cell.times(static_cast<double>(upto(100))),
                          {io_load("write", 16)},
                          56,
                          trial % 2 == 0,
                          trial % 5 < 2 ? upto(trial + 1) : 0};
    request.grain = trial % 7 < 3 ? upto(64) : 1;
    const Tiling tiling = plan_tiling(machine_of(ranks, memory), request);
    std::vector<int> visits(request.nx * request.ny);
    for (int rank = 0; rank < std::ssize(ranks); ++rank) {
      tiling.for_each(rank, [&](const Box& box) {
        ASSERT_TRUE(box.size() > 0 && box.x + box.nx <= request.nx && box.y + box.ny <= request.ny);
        EXPECT_TRUE(!request.buffered || box.size() * request.bytes_per_cell <= memory / 4);
        for (Index p = 0; p < box.size(); ++p) ++visits[(box.y + p / box.nx) * request.nx + box.x + p % box.nx];
      });
    }
    ASSERT_EQ(visits, std::vector<int>(visits.size(), 1));
  }
}

TEST(Tiling, RanksGetWorkInProportionToTheirRates) {
  WorkerGroup few = cores;
  few.count = 5;
  for (const Index edge : {0, 100}) {
    const Tiling tiling = plan_tiling(machine_of({{cores}, {few}}), {4096, 4001, cell, {}, 16, false, edge});
    EXPECT_NEAR(static_cast<double>(tiling.shares[0].cells) / static_cast<double>(tiling.shares[1].cells), 3, 0.01);
  }
}

TEST(Tiling, AGpuGetsFewLargeTilesAndACoreNoneThatOutlastsIt) {
  const Tiling tiling = plan_tiling(machine_of({{cores, card}}), {4096, 4096, cell, {}, 16});
  const double gpu_run = 4096.0 * 4096 * card_seconds;
  const Index first_of_cores = tiling.shares[0].lanes.back().begin;
  int gpu_tiles = 0;
  int core_tiles = 0;
  tiling.for_each(0, [&](const Box& box) {
    const bool for_a_core = box.y * 4096 + box.x >= first_of_cores;
    ++(for_a_core ? core_tiles : gpu_tiles);
    EXPECT_TRUE(!for_a_core || static_cast<double>(box.size()) * core_seconds < gpu_run / 3);
  });
  EXPECT_TRUE(gpu_tiles > 4 && gpu_tiles < 40) << gpu_tiles;
  EXPECT_GE(core_tiles, cores.count);
}

TEST(Tiling, ASlowLinkLeavesMoreToTheCores) {
  Load heavy = cell;
  heavy.bytes_down = core_seconds / cores.count / 2e-11;  // The link then matches all the cores.
  const Share share = plan_tiling(machine_of({{cores, card}}), {4096, 4096, heavy, {}, 16}).shares[0];
  EXPECT_NEAR(static_cast<double>(share.lanes[0].end) / static_cast<double>(share.cells), 0.5, 0.01);
}

TEST(Tiling, HandlesMoreThanTwoToThe31Cells) {
  const Tiling tiling = plan_tiling(machine_of({{cores}, {cores, card}}), {50000, 50000, cell, {}, 48, true});
  EXPECT_EQ(tiling.shares[0].cells + tiling.shares[1].cells, Index{50000} * 50000);
}

TEST(Tiling, TakesEmptyRowsAndBuffersOfNoBytes) {
  EXPECT_EQ(plan_tiling(machine_of({{cores}}), {0, 64, cell}).shares[0].cells, 0);
  EXPECT_EQ(plan_tiling(machine_of({{cores}}), {9, 64, cell, {}, 0, true}).shares[0].cells, 9 * 64);
}

TEST(Bound, MatchesTheOptimumOfTwoGroups) {
  std::mt19937 random(2);
  std::uniform_real_distribution exponent(-2.0, 2.0);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<std::array<double, 2>> table(1 + trial % 5);
    for (auto& row : table) row = {std::pow(10, exponent(random)), std::pow(10, exponent(random))};
    // Exact: the first group takes the loads that it is relatively best at, until the two meet.
    std::sort(table.begin(), table.end(), [](const auto& a, const auto& b) { return a[0] / a[1] < b[0] / b[1]; });
    double first = 0;
    double second = 0;
    for (const auto& row : table) second += row[1];
    for (const auto& row : table) {
      const double part = std::clamp((second - first) / (row[0] + row[1]), 0.0, 1.0);
      first += part * row[0];
      second -= part * row[1];
    }
    TimeTable efforts;
    for (const auto& row : table) efforts.push_back({Effort{row[0]}, Effort{row[1]}});
    EXPECT_LE(spread(efforts).seconds, first * (1 + 1e-9));
    EXPECT_GE(spread(efforts).seconds, first * 0.98) << trial;
  }
  EXPECT_NEAR(spread({{Effort{3}, Effort{HUGE_VAL}}, {Effort{1}, Effort{1}}}).seconds, 3, 0.03);
}

TEST(Bound, LetsOneLoadsCopiesOverlapAnothersKernels) {
  const Effort never{HUGE_VAL};
  EXPECT_NEAR(spread({{never, Effort{10, 0, 1}}, {never, Effort{1, 8, 4}}}).seconds, 11, 0.11);
  // The link is full at 20 - 20 s, and the cores at 60 s, if they take the share s of the second load.
  const Spread both = spread({{never, Effort{10, 0, 1}}, {Effort{60}, Effort{1, 20, 4}}});
  EXPECT_NEAR(both.seconds, 15, 0.15);
  EXPECT_NEAR(both.shares[1][0], 0.25, 0.01);
}

TEST(Allotment, RanksSplitWhatTheyShare) {
  using Ids = std::vector<int>;
  const Ids four{0, 1, 2, 3};
  EXPECT_EQ(fair_part<int>({four, four}, 1), (Ids{2, 3}));
  EXPECT_EQ(fair_part<int>({four, four, four}, 2), (Ids{2, 3}));
  EXPECT_EQ(fair_part<int>({{0}, {1}}, 1), (Ids{1}));
  EXPECT_EQ(fair_part<int>({{0, 1}, {0, 1}, {0, 1}}, 2), (Ids{0}));
  EXPECT_EQ(fair_part<int>({{0, 1}, four}, 1), (Ids{1, 2, 3}));
  EXPECT_EQ(fair_part<int>({{}, four}, 0), Ids());
}

TEST(Allotment, DeviceLists) {
  const DeviceRequest request = parse_devices("cuda:1,cpu,cuda:3");
  EXPECT_TRUE(request.cpu && request.accelerator == Kind::cuda && !request.every_device);
  EXPECT_EQ(request.indices, (std::vector{1, 3}));
  for (const char* bad : {"", "gpu", "cuda:", "cuda:-1", "cuda:1x", "cpu,", "cuda,opencl", "auto,cpu"}) {
    EXPECT_THROW(parse_devices(bad), InputError) << bad;
  }
}

TEST(Allotment, CgroupLimitsAreTheTightestOnThePath) {
  const test::ScratchFolder root;
  root.write("v2", "0::/job/step\n");
  root.write("job/cpu.max", "250000 100000\n");
  root.write("job/memory.max", "max\n");
  root.write("job/step/cpu.max", "max 100000\n");
  root.write("job/step/memory.max", "1048576\n");
  CgroupLimits limits = cgroup_limits(root.path / "v2", root.path);
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.memory_bytes, 1048576);

  root.write("v1", "4:cpu,cpuacct:/a\n3:memory:/a\n");
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  root.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("cpu,cpuacct/a/cpu.cfs_quota_us", "300000\n");
  root.write("cpu,cpuacct/a/cpu.cfs_period_us", "100000\n");
  root.write("memory/a/memory.limit_in_bytes", "4096\n");
  limits = cgroup_limits(root.path / "v1", root.path);
  EXPECT_EQ(limits.cores, 3);
  EXPECT_EQ(limits.memory_bytes, 4096);
}

}  // namespace
}  // namespace startile::detail
