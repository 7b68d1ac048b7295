// Named jobs on generated data, from memory to memory.
#pragma once

#include <functional>
#include <startile/runtime/graph.hpp>
#include <string>

namespace startile::bench {

/// A workload with its data allocated.
struct Trial {
  double amount = 0;  ///< Of the unit's numerator, in one run.
  std::function<void(Graph&)> submit;
  /// The worst error in a sample of this rank's results, against the plain formula.
  std::function<double()> error;
  /// In place of `submit`, for a workload that times itself.
  std::function<Run(Graph&)> run = {};
};

/// A job's graph without its data, for timing its submission.
struct Skeleton {
  std::function<void(Graph&)> submit;
  std::vector<std::string> shaping = {};  ///< As a Rehearsal takes them.
};

/// Zeros that take no memory, and cannot be written.
std::shared_ptr<void> blank_memory(double bytes);

struct Workload {
  std::string name;
  std::string description;
  std::string unit;
  double tolerance = 0;
  /// `scale` is 1, or less for a smaller job of the same kind. `tile` is 0 for the default.
  std::function<Trial(Session&, double scale, Index tile)> prepare;
  /// It makes no data, so `scale` may be above 1 too.
  std::function<Forecast(const Machine&, double scale, Index tile)> forecast;
  std::optional<Kind> needs = {};  ///< On every rank.
  std::function<Skeleton(double scale, Index tile, int ranks)> skeleton = {};
};

/// Calls `step(n)` for each n under `count`, on this rank's cores. It is for making and checking data.
template <class Step>
void in_parallel(Session& session, Index count, Step step) {
  constexpr Index tasks = 64;
  Graph graph(session, {.alone = true});
  graph.run([&] {
    for (Index t = 0; t < tasks; ++t) {
      graph.scan("prepare", {}, 0, [&, t] {
        for (Index n = count * t / tasks; n < count * (t + 1) / tasks; ++n) step(n);
      });
    }
  });
}

std::vector<Workload> lens_workloads();
std::vector<Workload> radio_workloads();
std::vector<Workload> sar_workloads();
std::vector<Workload> fields_workloads();
Workload empty_tasks();
/// One of each domain among these, side by side.
Workload mixed(const std::vector<Workload>& all);

}  // namespace startile::bench
