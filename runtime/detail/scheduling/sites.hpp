// For jobs that pin their tasks, because their data is transformed faster than it is moved: which groups of workers
// take part, and how a sequence of items is shared among them.
#pragma once

#include <algorithm>
#include <functional>
#include <startile/runtime/machine.hpp>

namespace startile::detail {

/// A group of one rank's workers, which keeps its part of a job's data: the rank's cores, or one device.
struct Site {
  int rank = 0;
  int group = 0;
  int kernel_group = 0;  ///< Runs the job's main kernel. It is `group`, or an FPGA that leaves all else to the cores.
  int workers = 1;
  bool is_device = false;
  double seconds = 0;  ///< Predicted for the whole job on this site alone.
};

/// Returns a site for each of the rank's groups that takes the job's main kernel. `rank` and `seconds` are left at 0.
std::vector<Site> sites_of(const Rank& rank, const Load& main_kernel);

/// Returns the machine's sites, the fastest first. `predict(rank, site)` returns a JobSite, which derives from Site,
/// with `seconds` set. It is not called for a rank whose workers are those of the rank before. Unless `keeps_slow`, a
/// site is left out if another of its rank is far faster, since copying data to it would cost more than it could add.
template <class JobSite, class Predict>
std::vector<JobSite> ranked_sites(const Machine& machine, const Load& main_kernel, bool keeps_slow, Predict predict) {
  constexpr double most_slowdown = 3;
  std::vector<JobSite> all;
  std::vector<JobSite> own;
  for (int r = 0; r < std::ssize(machine.ranks); ++r) {
    const Rank& rank = machine.ranks[r];
    if (r == 0 || rank.groups != machine.ranks[r - 1].groups) {
      own.clear();
      for (const Site& site : sites_of(rank, main_kernel)) own.push_back(predict(rank, site));
    }
    for (JobSite& site : own) {
      site.rank = r;
      if (keeps_slow || site.seconds <= most_slowdown * std::ranges::min(own, {}, &Site::seconds).seconds)
        all.push_back(site);
    }
  }
  std::ranges::stable_sort(all, {}, &Site::seconds);
  return all;
}

/// The items from `begin` up to but not including `end`.
struct Range {
  int begin = 0;
  int end = 0;
};

/// Cuts `items` into consecutive runs, one for each of `sites`, so that the slowest run takes the least time, to about
/// 1%. Runs may be empty. `seconds(site, begin, end)` must grow with the run, and be finite for some way of cutting.
std::vector<Range> balanced_runs(std::size_t sites, Range items, const std::function<double(int, int, int)>& seconds);

}  // namespace startile::detail
