/// \file
/// The job that computes exact statistics of snapshots.
#pragma once

#include <startile/runtime/graph.hpp>
#include <startile/tasks/fields/result.hpp>
#include <startile/tasks/fields/snapshot.hpp>

namespace startile::fields {

namespace detail {
struct Scan;
}

/// Computes the statistics of one or more snapshots. Every rank gives the same snapshots, and reads a share of them.
class ReduceJob {
 public:
  /// Checks the request against each snapshot's grid, and throws InputError if it cannot be met. Needs no session.
  /// \param snapshots Any number of snapshots, whose grids may differ. The job shares the ownership of their fields.
  /// \param request What to compute of each snapshot.
  /// \param tile The number of planes in a tile, along the slowest axis. With 0, the performance models size the tiles.
  ReduceJob(const std::vector<Snapshot>& snapshots, const Request& request, Index tile = 0);

  /// Returns the job's work, for `SessionOptions::expected`.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work, memory and network traffic of `run` on this machine, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Returns one result for each snapshot, on every rank. Collective, and waits for the graph. Throws InputError before
  /// it submits a task if the sums of a profile or histogram do not fit the session's memory.
  std::vector<Result> run(Graph& graph) const;

 private:
  std::vector<Result> blank_results_;
  /// The scans that find the statistics, and then, for histograms that have no range, the scans that count.
  std::vector<std::vector<std::shared_ptr<const detail::Scan>>> rounds_;
  bool skip_nan_;
  Index tile_;
};

/// Runs a ReduceJob with these arguments, and returns one result for each snapshot, on every rank. Collective.
std::vector<Result> reduce(Graph& graph, const std::vector<Snapshot>& snapshots, const Request& request,
                           Index tile = 0);

}  // namespace startile::fields
