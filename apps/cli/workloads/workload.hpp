// Named jobs on generated data, from memory to memory.
#pragma once

#include <functional>
#include <startile/runtime/graph.hpp>
#include <string>

namespace startile::bench {

/// A workload with its data allocated.
struct Trial {
  double amount = 0;  ///< The work of one run, which divided by its seconds is in the workload's unit.
  std::function<void(Graph&)> submit;
  /// The worst error in a sample of this rank's results, against the plain formula.
  std::function<double()> error;
  /// In place of `submit`, for a workload that times itself.
  std::function<Run(Graph&)> run = {};
  /// If given, it returns further results of the last run, by name.
  std::function<std::vector<std::pair<std::string, double>>()> figures = {};
};

/// A job's graph without its data, for timing its submission.
struct Skeleton {
  std::function<void(Graph&)> submit;
  std::vector<std::string> shaping =
      {};  ///< The tasks whose results shape the graph, which a rehearsal must really run.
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
  /// Predicts the work without making any data, so `scale` may be above 1 too.
  std::function<Forecast(const Machine&, double scale, Index tile)> forecast;
  std::optional<Kind> needs = {};  ///< A kind of device that every rank must have.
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

Workload empty_tasks();

/// A domain's part in the workload `mixed`.
struct MixedMember {
  std::string workload;
  Index eighths = 1;  ///< The workload's share of the memory.
};

/// Returns a workload that submits the members side by side. `all` must hold them.
Workload mixed(const std::vector<Workload>& all, const std::vector<MixedMember>& chosen);

}  // namespace startile::bench
