// What a graph's tasks have cost.
#pragma once

#include <random>
#include <startile/runtime/detail/session/session_state.hpp>
#include <startile/runtime/graph.hpp>

namespace startile::detail {

struct GraphState;

/// One codelet on one group of workers.
struct GroupTally {
  Index tasks = 0;
  Work work = {};
  double seconds = 0;
  double predicted_seconds = 0;
  std::vector<Sample> samples;

  /// All but the samples.
  void add(const GroupTally& other);
  template <class Visit>
  void fields(Visit&& visit) {
    visit(tasks, work, seconds, predicted_seconds, samples);
  }
};

/// What the scheduler is told about one codelet on one group of workers.
struct Predictor {
  Model kernel;
  Model up;
  Model down;
  /// Measured over predicted, so far in this run.
  std::atomic<double> correction = 1;
  double measured = 0;
  double expected = 0;

  [[nodiscard]] double kernel_seconds(const Load& load) const { return kernel.seconds(load.work) * correction; }
  [[nodiscard]] double seconds(const Load& load) const;
  void observe(const Sample& sample);
};

struct Tally {
  GraphState* graph = nullptr;
  Codelet* codelet = nullptr;
  unsigned groups = 0;  ///< A bit for each that takes it.
  std::vector<Predictor> predictors;
  Load total;
  std::vector<GroupTally> by_group;
};

struct WorkerTally {
  int group = 0;
  Index tasks = 0;
  double seconds = 0;
};

struct CodeletRecord {
  Load total;
  std::vector<GroupTally> by_group;
  template <class Visit>
  void fields(Visit&& visit) {
    visit(total, by_group);
  }
};

/// What one rank tells rank 0.
struct RankRecord {
  double start = 0;
  double end = 0;
  double predicted = 0;
  double critical_path = 0;
  Index next_id = 0;
  Run::Bytes bytes;
  Index peak_memory_bytes = 0;
  std::vector<WorkerTally> workers;
  std::vector<CodeletRecord> codelets;
  std::vector<TraceEvent> trace;
  std::vector<Observation> copies;

  /// Takes in the record of a graph that ran beside this one.
  void add(RankRecord part);
  template <class Visit>
  void fields(Visit&& visit) {
    visit(start, end, predicted, critical_path, next_id, bytes, peak_memory_bytes, workers, codelets, trace, copies);
  }
};

/// All since the last `finish`.
struct Ledger {
  std::map<std::string, Tally> tallies;
  std::vector<WorkerTally> workers;
  std::vector<TraceEvent> trace;
  double first_submission = 0;
  double last_end = 0;
  double critical_path = 0;
  double earlier_path = 0;  ///< Tiles remember chains from before the last `finish`.
  std::minstd_rand random;  ///< Picks the samples to keep.
  Index bytes_sent = 0;
  Forecast forecast{"", {}, 0};
  double predicted = 0;
  double work_expected = 0;
  double work_submitted = 0;
  double work_done = 0;
};

/// Adds a finished task to the ledger.
void account(GraphState& graph, const Task& task);
/// With the records of the graph's parts. It empties the trace and the counts of bytes.
RankRecord take_record(GraphState& graph);
void add(Run::Bytes& sum, const Run::Bytes& bytes);
/// Collective.
Run summarize(GraphState& graph);

}  // namespace startile::detail
