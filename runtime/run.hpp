/// @file
/// The measurements that Graph::finish() returns.
#pragma once

#include <startile/runtime/machine.hpp>
#include <string>
#include <vector>

namespace startile {

/// What one worker did.
struct WorkerRow {
  int rank = 0;             ///< The worker's rank.
  WorkerGroup group;        ///< The group that the worker belongs to.
  Index tasks = 0;          ///< The number of tasks that it ran.
  double busy_seconds = 0;  ///< The time that it spent in those tasks.
};

/// The totals of one codelet, on one kind of worker of one rank.
struct CodeletRow {
  std::string name;              ///< The codelet's name.
  int rank = 0;                  ///< The rank that ran the tasks.
  Kind kind = Kind::cpu;         ///< The kind of worker that ran them.
  Index tasks = 0;               ///< The number of tasks.
  double work = 0;               ///< The sum of the first measure of the tasks' Work.
  double seconds = 0;            ///< The sum of the tasks' measured times.
  double predicted_seconds = 0;  ///< The sum of the times that were predicted for them.
};

/// One task in a trace.
struct TraceEvent {
  std::string name;                 ///< The codelet's name, or the name that was given to Graph::io().
  Index id = 0;                     ///< The task's number on its rank.
  int worker = 0;                   ///< The number, on its rank, of the worker that ran the task.
  double start = 0;                 ///< Seconds from the rank's first submission to the task's start.
  double seconds = 0;               ///< The task's duration.
  Work work = {};                   ///< The task's work, in its codelet's units.
  Index bytes = 0;                  ///< The size of the task's tiles.
  std::vector<Index> predecessors;  ///< The `id` of each task on this rank that this task depends on.
  /// The predicted seconds on each group of the rank's workers. Negative for a group that cannot take the task.
  std::vector<double> predicted;

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(name, id, worker, start, seconds, work, bytes, predecessors, predicted);
  }
};

/// The measurements of a finished graph. Every rank gets `seconds`, and only rank 0 gets the other members.
struct Run {
  /// The measured and predicted times of a graph.
  struct Seconds {
    double compute = 0;    ///< From the first submission to the end of the last task or transfer.
    double predicted = 0;  ///< The estimate of `compute` that was made beforehand.
    double bound = 0;      ///< A lower bound on `compute`: no schedule could have been faster.
    double kernels = 0;    ///< The time in compute codelets, summed over the workers.
  } seconds;               ///< The graph's times.
  /// The bytes that a graph moved, summed over the ranks.
  struct Bytes {
    Index to_device = 0;                       ///< From the host to accelerators.
    Index from_device = 0;                     ///< From accelerators to the host.
    Index between_ranks = 0;                   ///< From one rank to another.
  } bytes;                                     ///< The graph's transfers.
  std::string scheduler;                       ///< The name of the scheduling policy.
  std::vector<Rank> ranks;                     ///< The workers of each rank.
  Index peak_memory_bytes = 0;                 ///< The peak resident memory of the rank that used the most.
  std::vector<WorkerRow> workers;              ///< One row for each worker.
  std::vector<CodeletRow> codelets;            ///< The compute codelets. Reading and writing are left out.
  std::vector<std::vector<TraceEvent>> trace;  ///< Each rank's tasks, if GraphOptions::trace was set.
};

}  // namespace startile
