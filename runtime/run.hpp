// What a finished graph says about itself.
#pragma once

#include <startile/runtime/machine.hpp>
#include <string>
#include <vector>

namespace startile {

struct WorkerRow {
  int rank = 0;
  WorkerGroup group;
  Index tasks = 0;
  double busy_seconds = 0;
};

/// One codelet on one kind of worker of one rank.
struct CodeletRow {
  std::string name;
  int rank = 0;
  Kind kind = Kind::cpu;
  Index tasks = 0;
  double work = 0;
  double seconds = 0;
  double predicted_seconds = 0;
};

struct TraceEvent {
  std::string name;
  Index id = 0;
  int worker = 0;
  double start = 0;  ///< Seconds since the rank's first submission.
  double seconds = 0;
  Work work = {};
  Index bytes = 0;
  std::vector<Index> predecessors;
  std::vector<double> predicted;  ///< For each group of the rank's workers; negative if it cannot take the task.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(name, id, worker, start, seconds, work, bytes, predecessors, predicted);
  }
};

/// `seconds` is on every rank, and the rest on rank 0.
struct Run {
  struct Seconds {
    double compute = 0;    ///< From the first submission to the end of the last task or transfer.
    double predicted = 0;  ///< The estimate of `compute` made beforehand.
    double bound = 0;      ///< No schedule could have been faster.
    double kernels = 0;    ///< In compute codelets, summed over the workers.
  } seconds;
  struct Bytes {
    Index to_device = 0;
    Index from_device = 0;
    Index between_ranks = 0;
  } bytes;
  std::string scheduler;
  std::vector<Rank> ranks;
  Index peak_memory_bytes = 0;  ///< Of the largest rank.
  std::vector<WorkerRow> workers;
  std::vector<CodeletRow> codelets;            ///< Without reading and writing.
  std::vector<std::vector<TraceEvent>> trace;  ///< By rank, if it was asked for.
};

}  // namespace startile
