/// @file
/// The work and memory that a job is predicted to need. Nothing here needs a running session.
#pragma once

#include <startile/runtime/tiling.hpp>

namespace startile {

/// A job's work over all ranks.
struct Forecast {
  /// The name of the kind of job. It picks the model that learns how much longer than their lower bound such jobs take.
  std::string job;
  std::vector<Load> loads;  ///< The work of each codelet, and of reading and writing.
  Index tasks = 0;          ///< The number of tasks on all ranks.
  double own_fraction = 1;  ///< This rank's fraction of the work, from 0 to 1.
  Index memory_bytes = 0;   ///< The host memory for data buffers, on the rank that needs the most.

  /// The messages between ranks.
  struct Traffic {
    double bytes = 0;             ///< The bytes that all ranks send.
    double busiest_bytes = 0;     ///< The most bytes that one rank sends, or receives.
    double busiest_messages = 0;  ///< The most messages that one rank sends, or receives.
  } traffic = {};                 ///< The job's messages between ranks.
  double seconds = 0;             ///< If this is not 0, a dry run predicts this time in place of the model's.

  /// Adds the forecast of a job that runs after this one. Work, tasks and traffic add up, and the larger memory holds.
  /// `own_fraction` and `seconds` do not change.
  void add(const Forecast& next);

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(job, loads, tasks, own_fraction, memory_bytes, traffic, seconds);
  }
};

/// Returns the forecast for a grid of independent cells. `job` becomes Forecast::job, `tiling` is the plan for
/// `request`, and `rank` is the rank whose share becomes Forecast::own_fraction.
Forecast forecast_of(const std::string& job, const TilingRequest& request, const Tiling& tiling, int rank);
/// Plans the tiles for `request` on `machine`, and returns the forecast as rank 0 sees it.
Forecast forecast_of(const std::string& job, const TilingRequest& request, const Machine& machine);

}  // namespace startile
