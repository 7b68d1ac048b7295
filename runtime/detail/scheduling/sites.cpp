#include <startile/runtime/detail/scheduling/sites.hpp>

namespace startile::detail {

std::vector<Site> sites_of(const Rank& rank, const Load& main_kernel) {
  std::vector<Site> sites;
  for (int index = 0; index < std::ssize(rank.groups); ++index) {
    if (!rank.takes(index, main_kernel)) continue;
    const int group = rank.groups[index].kind == Kind::fpga ? 0 : index;
    sites.push_back({.group = group,
                     .kernel_group = index,
                     .workers = rank.groups[group].count,
                     .is_device = rank.groups[group].kind != Kind::cpu});
  }
  return sites;
}

// Bisects for the least time limit under which the sites, each taking all that it can in turn, leave no item over.
std::vector<Range> balanced_runs(std::size_t sites, Range items, const std::function<double(int, int, int)>& seconds) {
  std::vector<Range> runs(sites);
  const auto fits = [&](double limit) {
    int next = items.begin;
    for (int s = 0; s < std::ssize(runs); ++s) {
      runs[s] = {next, next};
      while (next < items.end && seconds(s, runs[s].begin, next + 1) <= limit) runs[s].end = ++next;
    }
    return next == items.end;
  };
  double high = 1e-6;
  while (!fits(high)) high *= 4;
  double low = high / 4;
  for (int step = 0; step < 8; ++step) (fits((low + high) / 2) ? high : low) = (low + high) / 2;
  fits(high);
  return runs;
}

}  // namespace startile::detail
