#include <hwy/targets.h>

#include <atomic>
#include <future>
#include <numeric>
#include <set>
#include <startile/codelets/mark/mark.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tests/support/support.hpp>
#include <thread>

namespace startile {
namespace {

using detail::Mark;

struct HostCodelet {
  static constexpr int version = 1;
  struct Args {};
  static Work work(const Args&) { return {1}; }
};

/// Not commutative, so it shows the order of a merge.
struct Append : HostCodelet {
  static constexpr auto name = "test_append";
  using Signature = void(Args, InOut<Index>, In<Index>);
  static void run(Cpu, const Args&, InOut<Index> digits, In<Index> more) {
    for (Index rest = more(0); rest > 0; rest /= 10) digits(0) *= 10;
    digits(0) += more(0);
  }
};

struct SumAll : HostCodelet {
  static constexpr auto name = "test_sum_all";
  using Signature = void(Args, Many<In<Index>>, Scratch<Index>, Out<Index>);
  static void run(Cpu, const Args&, const Many<In<Index>>& parts, Scratch<Index> sum, Out<Index> result) {
    sum(0) = 0;
    for (const In<Index>& part : parts) sum(0) += part.size() > 0 ? part(0) : 0;
    result(0) = sum(0);
  }
};

struct UsePlan : HostCodelet {
  static constexpr auto name = "test_use_plan";
  using Signature = void(Args, Out<Index>);
  static inline std::atomic<int> plans_made = 0;
  static void run(Cpu cpu, const Args&, Out<Index> is_own) {
    const auto& maker = cpu.cached<std::thread::id>("plan", [] {
      ++plans_made;
      return std::make_unique<std::thread::id>(std::this_thread::get_id());
    });
    is_own(0) = maker == std::this_thread::get_id() ? 1 : 0;
  }
};

Tile<Index> marked(Graph& graph, Index value) {
  Tile<Index> tile = graph.tile<Index>({1});
  graph.submit<Mark>({value}, tile);
  return tile;
}

TEST(GraphOnDevices, TasksFollowTheOrderOfSubmission) {
  Graph graph(test::session());
  const Tile<Index> digits = marked(graph, 1);
  const Tile<Index> next = graph.tile<Index>({1});
  for (Index digit = 2; digit <= 9; ++digit) {
    graph.submit<Mark>({digit}, next);
    graph.submit<Append>({}, digits, next);
  }
  EXPECT_EQ(graph.fetch(digits)[0], 123456789);
}

TEST(GraphOnDevices, ATaskTakesAnyNumberOfTiles) {
  Graph graph(test::session());
  std::vector<Tile<Index>> parts{graph.tile<Index>({0})};
  for (Index i = 1; i <= 30; ++i) parts.push_back(marked(graph, i));
  const Tile<Index> result = graph.tile<Index>({1});
  graph.submit<SumAll>({}, parts, graph.tile<Index>({1}), result);
  EXPECT_EQ(graph.fetch(result)[0], 465);
}

TEST(GraphOnDevices, BorrowedMemoryIsCurrentAfterWait) {
  std::vector<Index> cells(3);
  Graph graph(test::session());
  const Tile<Index> kept = graph.borrow(View<Index>{&cells[1], {1}});
  for (const Index value : {7, 8}) {
    graph.submit<Mark>({value}, kept);
    graph.submit<Mark>({-value}, graph.borrow(View<Index>{&cells[2], {1}}));
    graph.wait();
    EXPECT_EQ(cells, (std::vector<Index>{0, value, -value}));
  }
}

TEST(GraphOnDevices, TheSubmitterCanWaitForWhatATaskFinds) {
  Index result = 0;
  std::atomic<Index> seen = 0;
  Graph graph(test::session());
  const Tile<Index> tile = graph.overwrite(View<Index>{&result, {1}});
  graph.submit<Mark>({5}, tile);
  graph.write("test_write", tile, [&](In<Index> value) { seen = value(0); });
  graph.wait_until([&] { return seen > 0; });
  EXPECT_EQ(seen, 5);
  graph.wait();
  EXPECT_EQ(result, 5);
  EXPECT_THROW(graph.wait_until([] { return false; }), std::logic_error);
}

TEST(GraphOnDevices, OneReadFillsSeveralTilesAndTakesItsTurn) {
  Graph graph(test::session());
  const Tile<Index> position = marked(graph, 0);
  for (Index chunk = 0; chunk < 20; ++chunk) {
    const Tile<Index> first = graph.buffer<Index>({1});
    const Tile<double> second = graph.buffer<double>({1});
    const auto read = [](InOut<Index> next, Out<Index> a, Out<double> b) {
      a(0) = next(0)++;
      b(0) = 0.5;
    };
    graph.io<InOut<Index>, Out<Index>, Out<double>>("test_read", {}, read, position, first, second);
    EXPECT_EQ(graph.fetch(first)[0], chunk);
    EXPECT_EQ(graph.fetch(second)[0], 0.5);
  }
}

TEST(GraphOnDevices, ReceivesMayAllBePostedBeforeTheSends) {
  Graph graph(test::session());
  const int ranks = graph.ranks().size();
  if (ranks == 1) GTEST_SKIP() << "it needs several ranks";
  constexpr Index count = 20;
  const int me = graph.ranks().rank();
  const int left = (me + ranks - 1) % ranks;
  graph.limit(2, 0);
  const Channel ring = graph.channel(count);
  std::vector<Tile<Index>> halos;
  for (Index i = 0; i < count; ++i) graph.receive(halos.emplace_back(graph.tile<Index>({1})), left, ring, i);
  for (Index i = 0; i < count; ++i) graph.send(marked(graph, count * me + i), (me + 1) % ranks, ring, i);
  for (Index i = 0; i < count; ++i) EXPECT_EQ(graph.fetch(halos[i])[0], count * left + i);
  graph.wait();
}

TEST(GraphOnDevices, EachWorkerKeepsItsOwnPlan) {
  std::vector<Index> is_own(200);
  Graph graph(test::session());
  for (Index& cell : is_own) graph.submit<UsePlan>({}, graph.borrow(View<Index>{&cell, {1}}));
  graph.wait();
  EXPECT_EQ(is_own, std::vector<Index>(200, 1));
  EXPECT_LE(UsePlan::plans_made, graph.machine().ranks[graph.ranks().rank()].groups[0].count);
}

TEST(GraphOnDevices, AStreamStaysWithinItsMemory) {
  constexpr Index chunk = 1 << 16;
  std::mutex mutex;
  std::set<const char*> alive;
  std::size_t most_alive = 0;
  Index written = 0;
  Graph graph(test::session(), {.memory_bytes = 4 * chunk});
  for (int i = 0; i < 100; ++i) {
    const Tile<char> tile = graph.buffer<char>({chunk});
    graph.read("test_read", tile, [&, i](Out<char> bytes) {
      bytes(chunk - 1) = static_cast<char>(i);
      const std::lock_guard lock(mutex);
      alive.insert(bytes.data);
      most_alive = std::max(most_alive, alive.size());
    });
    graph.write("test_write", tile, [&](In<char> bytes) {
      const std::lock_guard lock(mutex);
      written += bytes(chunk - 1);
      alive.erase(bytes.data);
    });
  }
  graph.wait();
  EXPECT_EQ(written, 4950);
  EXPECT_LE(most_alive, 4);
  EXPECT_THROW(graph.buffer<char>({5 * chunk}), InputError);
}

TEST(GraphOnDevices, MisuseIsRefusedAtSubmission) {
  Graph graph(test::session());
  EXPECT_THROW(graph.tile<double>({1 << 14, 1 << 14}), InputError);
  EXPECT_THROW(graph.submit<Append>({}, marked(graph, 1), graph.tile<Index>({1})), std::logic_error);
  EXPECT_THROW(graph.submit<Mark>({1}, Tile<Index>()), std::logic_error);
  EXPECT_THROW(graph.submit<SumAll>({}, std::vector<Tile<Index>>(), graph.buffer<Index>({1}), graph.tile<Index>({1})),
               std::logic_error);
}

TEST(GraphOnDevices, AnErrorStopsItsOwnGraphOnly) {
  Graph failing(test::session());
  Graph healthy(test::session());
  const Tile<Index> tile = marked(failing, 1);
  const Tile<Index> other = marked(healthy, 5);
  std::atomic<bool> went_on = false;
  EXPECT_THROW(failing.run([&] {
    failing.read("test_read", tile, [](Out<Index>) { throw InputError("the file is short"); });
    failing.write("test_write", tile, [&](In<Index>) { went_on = true; });
  }),
               InputError);
  EXPECT_FALSE(went_on);
  EXPECT_THROW(failing.wait(), InputError);
  EXPECT_EQ(healthy.fetch(other)[0], 5);
}

TEST(GraphOnDevices, GraphsRunSideBySide) {
  const auto job = [](Index first) {
    Graph graph(test::session(), {.alone = true});
    std::vector<Tile<Index>> parts;
    parts.reserve(50);
    for (Index i = 0; i < 50; ++i) parts.push_back(marked(graph, first + i));
    const Tile<Index> sum = graph.tile<Index>({1});
    graph.submit<SumAll>({}, parts, graph.tile<Index>({1}), sum);
    const Index value = graph.fetch(sum)[0];
    graph.finish();
    return value;
  };
  test::session();
  auto other = std::async(std::launch::async, job, 100);
  EXPECT_EQ(job(0), 1225);
  EXPECT_EQ(other.get(), 6225);
}

TEST(GraphOnDevices, CollectivesReachEveryRankInAFixedOrder) {
  Graph graph(test::session());
  const Index rank = graph.ranks().rank();
  const Index ranks = graph.ranks().size();

  const Tile<Index> shared = marked(graph, 40 + rank);
  graph.broadcast(shared);
  EXPECT_EQ(graph.fetch(shared)[0], 40);

  const Tile<Index> digits = marked(graph, rank + 1);
  graph.all_reduce<Append>({}, digits);
  EXPECT_EQ(std::to_string(graph.fetch(digits)[0]), std::string("123456789").substr(0, ranks));

  const std::vector<Index> own(rank * 100000, rank);
  const std::vector<Tile<Index>> all = graph.gather(graph.copy_of<Index>(own));
  EXPECT_EQ(std::ssize(all), rank == 0 ? ranks : 0);
  for (Index from = 0; from < std::ssize(all); ++from)
    EXPECT_EQ(graph.fetch(all[from]), std::vector<Index>(from * 100000, from));

  const auto run = graph.finish();
  EXPECT_EQ(run.bytes.between_ranks > 0, rank == 0 && ranks > 1);
}

TEST(GraphOnDevices, LargeValuesCrossRanksInPieces) {
  const Ranks& ranks = test::session().ranks();
  const auto value_of = [](int rank) {
    std::vector<int> value((1 << 22) + 5 + rank);
    std::iota(value.begin(), value.end(), rank);
    return value;
  };
  const auto all = ranks.all_gather(value_of(ranks.rank()));
  for (int rank = 0; rank < ranks.size(); ++rank) EXPECT_TRUE(all.at(rank) == value_of(rank));
}

TEST(GraphOnDevices, DescribingAMachineLeavesTheInstructionSet) {
  test::session();  // It chooses one.
  const auto before = hwy::GetChosenTarget().GetIndex();
  std::vector<std::string> warnings;
  for (const char* cap : {"", "scalar"}) {
    describe_machine({.devices = "cpu", .simd = cap, .ranks = Ranks()}, warnings);
    EXPECT_EQ(hwy::GetChosenTarget().GetIndex(), before);
  }
}

TEST(GraphOnDevices, AnErrorOfOneRankReachesAll) {
  const Ranks& ranks = test::session().ranks();
  try {
    ranks.together([&] {
      if (ranks.rank() == ranks.size() - 1) throw InputError("only here");
    });
    ADD_FAILURE() << "nothing was thrown";
  } catch (const InputError& error) {
    EXPECT_TRUE(std::string(error.what()).ends_with("only here"));
    EXPECT_EQ(error.on_every_rank(), ranks.size() > 1);
  }
}

TEST(GraphOnDevices, TheRunAccountsForEveryTask) {
  Graph graph(test::session(), {.trace = true});
  const Tile<Index> digits = marked(graph, 1);
  graph.submit<Append>({}, digits, marked(graph, 2));
  graph.write("test_write", digits, [](In<Index>) { std::this_thread::sleep_for(std::chrono::milliseconds(20)); });
  const auto run = graph.finish();
  EXPECT_GE(run.seconds.bound, 0.02);
  EXPECT_LE(run.seconds.bound, run.seconds.compute);
  if (!graph.ranks().is_root()) return;

  const Index ranks = graph.ranks().size();
  const auto tasks = [](const auto& rows) {
    return std::accumulate(rows.begin(), rows.end(), Index{0},
                           [](Index sum, const auto& row) { return sum + row.tasks; });
  };
  EXPECT_EQ(tasks(run.workers), 4 * ranks);
  EXPECT_EQ(tasks(run.codelets), 3 * ranks);
  for (const CodeletRow& row : run.codelets) {
    const bool cpus_compute = run.ranks[row.rank].groups[0].computes;
    const bool has_form = row.name != Append::name && run.ranks[row.rank].groups.back().kind != Kind::fpga;
    EXPECT_TRUE(cpus_compute || (row.kind != Kind::cpu) == has_form) << row.name;
  }
  std::map<Index, std::vector<Index>> predecessors;
  for (const TraceEvent& event : run.trace[0]) predecessors[event.id] = event.predecessors;
  EXPECT_EQ(predecessors, (std::map<Index, std::vector<Index>>{{0, {}}, {1, {}}, {2, {0, 1}}, {3, {2}}}));
}

}  // namespace
}  // namespace startile
