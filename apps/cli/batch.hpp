// The jobs of a batch: checked and shared out before any starts.
#pragma once

#include <startile/apps/cli/driver.hpp>
#include <startile/apps/cli/formats/job_list.hpp>

namespace startile::cli {

struct JobList {
  std::string file;
  std::vector<formats::JobLine> lines;

  [[nodiscard]] formats::Place place(std::size_t job) const { return {file, lines[job].line}; }
};

/// Returns a dry run of each line on the machine's first rank. Refuses a bad line, and jobs that are not independent.
/// Collective.
std::vector<InnerResult> survey_jobs(const Driver& driver, const JobList& jobs, Machine machine);

struct Sharing {
  std::vector<int> ranks;  ///< The rank of each job.
  std::vector<double> seconds;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(ranks, seconds);
  }
};

/// Gives the jobs out, the longest first, each to the rank that would finish it soonest.
Sharing share_jobs(const Machine& machine, const std::vector<InnerResult>& surveys);

}  // namespace startile::cli
