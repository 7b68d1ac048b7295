#include <algorithm>
#include <limits>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/machine.hpp>

namespace startile {

const char* kind_name(Kind kind) {
  constexpr std::array names{"cpu", "cuda", "hip", "opencl", "fpga"};
  return names.at(static_cast<std::size_t>(kind));
}

bool detail::is_able(const WorkerGroup& group, const Load& load) {
  if (group.kind == Kind::fpga && load.fpga_kernel.empty()) return false;
  if (!group.kernels.empty()) return std::ranges::count(group.kernels, load.fpga_kernel) > 0;
  return (load.kinds & kind_bit(group.kind)) != 0 && (group.has_double || !load.needs_double);
}

Index detail::worker_count(const Rank& rank) {
  Index count = 0;
  for (const WorkerGroup& group : rank.groups) count += group.count;
  return count;
}

Index detail::least_device_bytes(const Rank& rank) {
  Index least = std::numeric_limits<Index>::max();
  for (std::size_t g = 1; g < rank.groups.size(); ++g) least = std::min(least, rank.groups[g].memory_bytes);
  return least;
}

Index detail::least_rank_bytes(const Machine& machine) {
  return std::ranges::min_element(machine.ranks, {}, &Rank::memory_bytes)->memory_bytes;
}

bool Rank::takes(std::size_t group, const Load& load) const {
  if (!detail::is_able(groups[group], load)) return false;
  const auto computes_it = [&](const WorkerGroup& g) { return g.computes && detail::is_able(g, load); };
  return groups[group].computes || (group == 0 && std::none_of(groups.begin() + 1, groups.end(), computes_it));
}

Estimate Machine::estimate(const Load& load, const WorkerGroup& group) const {
  const detail::Model model = models->find(load.model, group);
  Estimate result{.latency = model.latency,
                  .kernel = model.work_seconds(load.work),
                  .guessed = model.source == detail::Source::guess};
  if (group.kind != Kind::cpu) {
    result.link = std::max(models->find(detail::link_up(), group).work_seconds({load.bytes_up}),
                           models->find(detail::link_down(), group).work_seconds({load.bytes_down}));
  }
  return result;
}

}  // namespace startile
