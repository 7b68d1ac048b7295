// The jobs of a batch: checked and shared out before any starts.
#pragma once

#include <startile/apps/cli/formats/job_list.hpp>
#include <startile/apps/cli/invocation.hpp>

namespace startile::cli {

/// From a dry run of a line.
struct JobSurvey {
  std::string refusal;
  std::vector<Load> loads;
  Forecast forecast;
  std::vector<std::string> read;
  std::vector<std::string> written;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(refusal, loads, forecast, read, written);
  }
};

struct JobList {
  std::string file;
  std::vector<formats::JobLine> lines;

  [[nodiscard]] formats::Place place(std::size_t job) const { return {file, lines[job].line}; }
};

/// For the machine's first rank. Refuses a bad line, and jobs that are not independent. Collective.
std::vector<JobSurvey> survey_jobs(const Invocation& invocation, const JobList& jobs, Machine machine);

struct Sharing {
  std::vector<int> ranks;  ///< Of each job.
  std::vector<double> seconds;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(ranks, seconds);
  }
};

/// The longest job first, each to the rank that would finish it soonest.
Sharing share_jobs(const Machine& machine, const std::vector<JobSurvey>& surveys);

}  // namespace startile::cli
