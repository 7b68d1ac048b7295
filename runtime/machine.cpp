#include <algorithm>
#include <startile/runtime/detail/models.hpp>
#include <startile/runtime/machine.hpp>

namespace startile {

const char* kind_name(Kind kind) {
  constexpr std::array names{"cpu", "cuda", "hip", "opencl", "fpga"};
  return names.at(static_cast<std::size_t>(kind));
}

bool Rank::takes(std::size_t group, const Load& load) const {
  const auto able = [&](const WorkerGroup& g) {
    if (g.kind == Kind::fpga && load.fpga_kernel.empty()) return false;
    if (!g.kernels.empty()) return std::count(g.kernels.begin(), g.kernels.end(), load.fpga_kernel) > 0;
    return (load.kinds & kind_bit(g.kind)) != 0 && (g.has_double || !load.needs_double);
  };
  if (!able(groups[group])) return false;
  const auto computes_it = [&](const WorkerGroup& g) { return g.computes && able(g); };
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
