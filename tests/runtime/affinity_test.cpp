// Our policy on a simulated machine, where every task takes what was predicted.
#include <deque>
#include <random>
#include <startile/runtime/detail/scheduling/affinity.hpp>
#include <startile/runtime/detail/scheduling/bound.hpp>
#include <startile/tests/support/support.hpp>

namespace startile::detail {
namespace {

using scheduling::Cost;

struct Link {
  double now = 0;
  double up_free_at = 0;
};

/// Worker 0 is the accelerator.
struct Simulated final : scheduling::Task {
  Simulated(Link& link, Index id, double on_core, Cost on_device)
      : link(link), id(id), on_core(on_core), on_device(on_device) {}

  [[nodiscard]] const char* codelet() const override { return "simulated"; }
  [[nodiscard]] Index number() const override { return id; }
  [[nodiscard]] int priority() const override { return 0; }
  [[nodiscard]] double seconds_to_come() const override { return 0; }
  [[nodiscard]] double seconds(int worker) const override { return worker == 0 ? on_device.kernel : on_core; }
  [[nodiscard]] Cost cost(int worker) const override {
    if (worker > 0) return {on_core};
    return {on_device.kernel, link.now >= arrives_at ? 0 : on_device.fetch, on_device.deliver};
  }
  void prefetch(int) override {
    arrives_at = link.now;
    if (on_device.fetch > 0) arrives_at = link.up_free_at = std::max(link.up_free_at, link.now) + on_device.fetch;
  }

  Link& link;
  Index id;
  double on_core;
  Cost on_device;
  double arrives_at = HUGE_VAL;
  int worker = -1;
};

class Simulation {
 public:
  static constexpr int cores = 15;

  void add(int count, double on_core, Cost on_device) {
    for (int n = 0; n < count; ++n) tasks.emplace_back(link_, std::ssize(tasks), on_core, on_device);
    table_.push_back({Effort{count * on_core / cores},
                      Effort{count * on_device.kernel, count * on_device.fetch, count * on_device.deliver}});
  }

  /// As a multiple of the bound.
  double run() {
    std::vector<scheduling::Worker> workers(1 + cores);
    workers[0] = {Kind::cuda, 1};
    const auto policy = affinity_policy(workers);
    for (Simulated& task : tasks) policy->push(task, 0);
    std::vector<std::deque<std::pair<double, Simulated*>>> running(workers.size());
    double delivered_at = 0;
    for (std::size_t left = tasks.size(); left > 0 && link_.now < 100; link_.now += 1e-5) {
      for (int w = 0; w < std::ssize(workers); ++w) {
        auto& own = running[w];
        for (; !own.empty() && own.front().first <= link_.now; own.pop_front(), --left) {
          if (w == 0) delivered_at = std::max(delivered_at, link_.now) + own.front().second->on_device.deliver;
          policy->done(*own.front().second, w, link_.now);
        }
        auto* task = std::ssize(own) < (w == 0 ? 2 : 1) ? static_cast<Simulated*>(policy->pop(w, link_.now)) : nullptr;
        if (task == nullptr) continue;
        EXPECT_EQ(std::exchange(task->worker, w), -1);
        const double start = std::max({link_.now, own.empty() ? 0 : own.back().first, w == 0 ? task->arrives_at : 0});
        own.emplace_back(start + task->seconds(w), task);
      }
    }
    return std::max(link_.now, delivered_at) / spread(table_).seconds;
  }

  [[nodiscard]] Index on_cores(double on_core) const {
    return std::ranges::count_if(tasks,
                                 [&](const Simulated& task) { return task.on_core == on_core && task.worker > 0; });
  }

  std::deque<Simulated> tasks;

 private:
  Link link_;
  TimeTable table_;
};

TEST(Affinity, GivesEachKindWhatItIsRelativelyBestAt) {
  Simulation simulation;
  simulation.add(300, 5e-3, {1e-3});
  simulation.add(300, 50e-3, {0.3e-3});
  EXPECT_LT(simulation.run(), 1.05);
  EXPECT_EQ(simulation.on_cores(50e-3), 0);
  EXPECT_GT(simulation.on_cores(5e-3), 280);
}

TEST(Affinity, KeepsCoresOffTheTail) {
  Simulation simulation;
  simulation.add(100, 0.7, {1e-3});
  EXPECT_LT(simulation.run(), 1.03);
  EXPECT_EQ(simulation.on_cores(0.7), 0);
}

TEST(Affinity, CopiesForOneJobWhileAnotherComputes) {
  Simulation simulation;
  simulation.add(4, 14, {20e-3, 0, 1e-3});
  simulation.add(20, 1.4, {2e-3, 0, 0.1e-3});
  simulation.add(30, 0.15, {0.2e-3, 2.7e-3, 1.3e-3});
  EXPECT_LT(simulation.run(), 1.05);
}

TEST(Affinity, LeavesWorkToTheCoresWhenOnlyTheWayBackIsSlow) {
  Simulation simulation;
  simulation.add(600, 4e-3, {0.02e-3, 0, 0.3e-3});
  EXPECT_LT(simulation.run(), 1.08);
}

TEST(Affinity, RunsAnyMixOnceAndNotFarFromTheBound) {
  std::mt19937 random(3);
  const auto around = [&](double seconds) {
    return seconds * std::pow(10, std::uniform_real_distribution(-1.0, 0.5)(random));
  };
  for (int trial = 0; trial < 12; ++trial) {
    Simulation simulation;
    for (int load = 0; load <= trial % 3; ++load)
      simulation.add(200, around(10e-3), {around(0.5e-3), trial % 2 * around(0.5e-3), around(0.2e-3)});
    simulation.add(3, HUGE_VAL, {1e-4});
    EXPECT_LT(simulation.run(), 1.3) << trial;
  }
}

}  // namespace
}  // namespace startile::detail
