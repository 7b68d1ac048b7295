#include <fmt/format.h>
#include <starpu.h>

#include <cmath>
#include <set>
#include <startile/runtime/detail/session/allotment.hpp>
#include <startile/runtime/detail/session/fair_part.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace {

/// A StarPU from pkg-config is built for about as many cores as its build machine had.
constexpr int most_cpu_workers = std::min(max_threads, STARPU_MAXCPUS);

/// Returns one line about the devices that the ranks left out, or nothing. It gives the first rank that left any out.
std::string left_out_line(const std::string& own, const Ranks& ranks) {
  const std::vector<std::string> all = ranks.all_gather(own);
  const auto has_some = [](const std::string& text) { return !text.empty(); };
  const auto first = std::ranges::find_if(all, has_some);
  if (first == all.end()) return {};
  if (ranks.size() == 1) return "the job leaves out " + own;
  const auto others = std::ranges::count_if(all, has_some) - 1;
  return fmt::format("rank {} leaves out {}{}", first - all.begin(), *first,
                     others > 0 ? fmt::format("; {} more of the ranks leave devices out", others) : "");
}

}  // namespace

Allotment allot(const SessionOptions& options, const Host& host, const Ranks& ranks, const Machine& models,
                std::vector<std::string>& warnings, bool will_start) {
  const Ranks local = ranks.on_host();
  const auto masks = local.all_gather(host.allowed_cores());
  const std::vector<int> cores = fair_part(masks, local.rank());
  int usable = static_cast<int>(cores.size());
  if (const auto quota = cgroup_limits().cores) {
    usable = std::min(usable, static_cast<int>(std::lround(*quota / local.size())));
  }
  if (usable > most_cpu_workers && most_cpu_workers < max_threads && options.threads == 0) {
    warnings.push_back(fmt::format("this StarPU was built for {} CPU workers, so a rank uses that many of its {} cores",
                                   most_cpu_workers, usable));
  }
  usable = std::clamp(usable, 1, most_cpu_workers);

  DeviceRequest request;
  WorkerGroup cpus{.name = host.cpu_name(), .count = options.threads > 0 ? options.threads : usable};
  cpus.busy = cpus.count * local.size();
  ranks.together([&] {
    if (options.threads < 0 || options.threads > most_cpu_workers) {
      throw InputError(fmt::format("--threads must be from 1 to {}", most_cpu_workers));
    }
    request = parse_devices(options.devices);
    cpus.simd = simd_level(options.simd);
  });
  const DeviceChoice choice = choose_devices(options, request, cpus, ranks, local, models, will_start);
  const std::vector<WorkerGroup>& accelerators = choice.accelerators;
  if (const std::string line = left_out_line(choice.left_out, ranks); !line.empty()) warnings.push_back(line);

  // Each accelerator keeps a core busy with its driver.
  const int drivers = static_cast<int>(accelerators.size());
  if (options.threads == 0) cpus.count = std::max(1, usable - drivers);
  cpus.computes = request.cpu;
  cpus.busy = 0;
  for (const int count : local.all_gather(cpus.count)) cpus.busy += count;

  Allotment result;
  result.rank.groups = {cpus};
  result.rank.groups.insert(result.rank.groups.end(), accelerators.begin(), accelerators.end());
  const Index fair_memory = usable_memory_bytes() / 2 / local.size();
  result.rank.memory_bytes = options.memory_bytes > 0 ? std::min(options.memory_bytes, fair_memory) : fair_memory;

  std::set<int> all_cores;
  for (const std::vector<int>& mask : masks) all_cores.insert(mask.begin(), mask.end());
  const auto workers = static_cast<std::size_t>(cpus.count) + accelerators.size();
  const bool shares_cores = std::any_of(accelerators.begin(), accelerators.end(), [](auto& g) { return g.on_host; });
  result.crowded = workers > cores.size() || all_cores.size() < masks.size() || shares_cores;
  // Independent processes that pinned a few workers each would all sit on the first cores.
  if (!result.crowded && (ranks.size() > 1 || workers == cores.size())) result.cores = cores;
  if (ranks.size() > 1 && host.allowed_cores().size() == 1 &&
      2 * static_cast<int>(all_cores.size()) <= host.core_count()) {
    warnings.push_back(
        fmt::format("the launcher bound the ranks to {} of this host's {} cores; "
                    "`mpirun --bind-to none` gives them all",
                    all_cores.size(), host.core_count()));
  }

  result.on_one_host = local.size() == ranks.size();
  result.probe_seconds = choice.seconds;
  return result;
}

}  // namespace startile::detail
