/// @file
/// The predictions that the lens jobs share.
///
/// Every lens job is a class of one shape. Its constructor checks the input, throws InputError if that is bad, and
/// needs no session. `loads` and `forecast` predict the work, and `run` does it. A job keeps its own copy of a model or
/// a request. Whatever it is given as a span or a view must outlive it.
#pragma once

#include <startile/runtime/graph.hpp>

namespace startile::lens {

/// The base of a job that runs in stages, each of which computes a grid of independent cells.
class StagedJob {
 public:
  /// Returns the job's work, by which `SessionOptions::expected` chooses devices.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the job's work and memory on `machine`, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;

 protected:
  /// `model_name` names the performance model of whole jobs of this kind.
  void add_stage(std::string model_name, TilingRequest cells);
  void add_stages_of(const StagedJob& other);

 private:
  std::vector<std::pair<std::string, TilingRequest>> stages_;
};

}  // namespace startile::lens
