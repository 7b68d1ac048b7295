// The job of a lens command that runs several of the library's jobs.
#pragma once

#include <startile/tasks/lens/staged_job.hpp>

namespace startile::cli {

/// The predictions for jobs that run one after another.
struct JobPredictions : lens::StagedJob {
  using StagedJob::add_stages_of;
};

/// The predictions for several jobs, with the function that runs them.
template <class Result>
struct CombinedJob : JobPredictions {
  std::function<Result(Graph&)> run;
};

}  // namespace startile::cli
