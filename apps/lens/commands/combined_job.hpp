// The job of a lens command that runs several of the library's jobs.
#pragma once

#include <startile/runtime/graph.hpp>

namespace startile::cli {

/// The predictions for jobs that run one after another.
class JobPredictions {
 public:
  template <class AnyJob>
  void add(const AnyJob& job) {
    std::ranges::move(job.loads(), std::back_inserter(loads_));
    forecasts_.emplace_back([job](const Machine& machine) { return job.forecast(machine); });
  }

  [[nodiscard]] std::vector<Load> loads() const { return loads_; }
  [[nodiscard]] Forecast forecast(const Machine& machine) const {
    Forecast all;
    for (const auto& next : forecasts_) all.add(next(machine));
    return all;
  }

 private:
  std::vector<Load> loads_;
  std::vector<std::function<Forecast(const Machine&)>> forecasts_;
};

/// The predictions for several jobs, with the function that runs them.
template <class Result>
struct CombinedJob : JobPredictions {
  std::function<Result(Graph&)> run;
};

}  // namespace startile::cli
