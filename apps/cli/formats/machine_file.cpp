#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/apps/cli/formats/machine_file.hpp>
#include <startile/apps/formats/json_file.hpp>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/session.hpp>

namespace startile::formats {

namespace {

constexpr Index max_ranks = 1 << 16;
constexpr Index max_workers = 1 << 20;
constexpr Index max_node_kinds = 64;
using startile::detail::max_accelerators;
constexpr int cores_for_accelerator = 8;
constexpr double default_node_gib = 256;
constexpr double default_device_gib = 64;

bool is_simd(std::string_view name) {
  return name == "scalar" || name == "sse4" || name == "avx2" || name == "avx512" || name == "neon";
}

class MachineFile : JsonFile {
 public:
  MachineFile(const std::filesystem::path& path, const Machine& here) : JsonFile(path, 1 << 20), here_(here) {}

  [[nodiscard]] Machine machine(Index memory_bytes) const {
    check_keys(root(), "it", {"nodes", "network"});
    Machine machine{{}, here_.models};
    const Json& nodes = list(root(), "nodes", "it", max_node_kinds);
    Index workers = 0;
    for (std::size_t n = 0; n < nodes.size(); ++n) {
      const std::string name = fmt::format("node {}", n + 1);
      check_keys(nodes[n], name, {"count", "workers", "memory_gib"});
      Rank rank = rank_of(nodes[n], name);
      if (memory_bytes > 0) rank.memory_bytes = std::min(rank.memory_bytes, memory_bytes);
      const Index copies = count_in(nodes[n], name, max_ranks);
      workers += copies * (rank.groups[0].count + std::ssize(rank.groups) - 1);
      if (std::ssize(machine.ranks) + copies > max_ranks || workers > max_workers)
        refuse(fmt::format("it has more than {} nodes or {} workers", max_ranks, max_workers));
      machine.ranks.insert(machine.ranks.end(), copies, rank);
    }
    if (!root().contains("network")) {
      if (machine.ranks.size() > 1) refuse("it has several nodes, and no `network`");
      return machine;
    }
    const Json& network = root()["network"];
    check_keys(network, "`network`", {"gb_per_s", "latency_us"});
    machine.network = {1e9 * amount(network, "gb_per_s", "`network`", {}, 1e-6),
                       1e-6 * amount(network, "latency_us", "`network`", 0, 0)};
    return machine;
  }

 private:
  void check_keys(const Json& value, const std::string& name, std::initializer_list<std::string_view> known) const {
    for (const auto& entry : object(value, name)) {
      if (std::ranges::find(known, entry.first) == known.end()) unknown(entry.first, name);
    }
  }

  [[nodiscard]] const Json& needed(const Json& owner, const char* key, const std::string& name) const {
    if (!owner.contains(key)) refuse(fmt::format("{} has no `{}`", name, key));
    return owner[key];
  }

  [[nodiscard]] const Json& list(const Json& owner, const char* key, const std::string& name, Index most) const {
    const Json& value = needed(owner, key, name);
    if (value.is_array() && !value.empty() && std::ssize(value) <= most) return value;
    refuse(fmt::format("`{}` must be a list of 1 to {} objects", key, most));
  }

  [[nodiscard]] std::string text(const Json& owner, const char* key, const std::string& name) const {
    const Json& value = needed(owner, key, name);
    if (!value.is_string() || value.get_ref<const std::string&>().empty())
      refuse(fmt::format("`{}` of {} must be a name in quotes", key, name));
    return value;
  }

  [[nodiscard]] Index count_in(const Json& owner, const std::string& name, Index most) const {
    return owner.contains("count") ? count(owner["count"], "`count` of " + name, most) : 1;
  }

  [[nodiscard]] double amount(const Json& owner, const char* key, const std::string& name, std::optional<double> absent,
                              double least) const {
    if (absent && !owner.contains(key)) return *absent;
    const double value = number(needed(owner, key, name), fmt::format("`{}` of {}", key, name));
    if (value >= least && value <= 1e6) return value;
    refuse(fmt::format("`{}` of {} is {}, and must be from {:g} to 1e6", key, name, value, least));
  }

  [[nodiscard]] Index memory_of(const Json& owner, const std::string& name, double absent_gib) const {
    return std::llround(amount(owner, "memory_gib", name, absent_gib, 0.01) * (1 << 30));
  }

  /// Takes the models' spelling of the device, and for cores the widest instruction set that has been measured.
  void match_models(WorkerGroup& group) const {
    // `startile models` lists cores with their instruction set after a comma.
    if (const std::size_t comma = group.name.rfind(", ");
        comma != std::string::npos && is_simd(group.name.substr(comma + 2))) {
      if (group.simd.empty()) group.simd = group.name.substr(comma + 2);
      group.name.resize(comma);
    }
    const bool picks_simd = group.kind == Kind::cpu && group.simd.empty();
    const auto width = [](const std::string& simd) { return simd == "avx512" ? 3 : simd == "avx2" ? 2 : 1; };
    const auto plain = [](const std::string& name) {
      return lower_case(fmt::format("{}", fmt::join(split_words(name), " ")));
    };
    const std::string wanted = plain(group.name);
    for (const auto& entry : here_.models->entries()) {
      const detail::ModelKey& key = entry.first;
      if (key.kind != kind_name(group.kind) || plain(key.device) != wanted) continue;
      group.name = key.device;
      if (picks_simd && (group.simd.empty() || width(key.simd) > width(group.simd))) group.simd = key.simd;
    }
    if (picks_simd && group.simd.empty()) group.simd = "avx2";
  }

  [[nodiscard]] WorkerGroup group_of(const Json& worker, const std::string& name) const {
    check_keys(worker, name, {"device", "kind", "count", "simd", "memory_gib"});
    WorkerGroup group{.name = text(worker, "device", name)};
    const std::string kind = lower_case(text(worker, "kind", name));
    constexpr std::array kinds{Kind::cpu, Kind::cuda, Kind::hip, Kind::opencl, Kind::fpga};
    const auto* at = std::ranges::find(kinds, kind, kind_name);
    if (at == kinds.end())
      refuse(fmt::format("`kind` of {} is {}, and must be cpu, cuda, hip, opencl or fpga", name, in_quotes(kind)));
    group.kind = *at;
    group.on_host = group.kind == Kind::cpu;
    group.count = narrow(count_in(worker, name, group.on_host ? max_threads : max_accelerators));
    if (group.on_host && worker.contains("simd")) group.simd = lower_case(text(worker, "simd", name));
    if (!group.simd.empty() && !is_simd(group.simd))
      refuse(fmt::format("`simd` of {} is {}, and must be scalar, sse4, avx2, avx512 or neon", name,
                         in_quotes(group.simd)));
    if (!group.on_host) group.memory_bytes = memory_of(worker, name, default_device_gib);
    match_models(group);
    return group;
  }

  [[nodiscard]] Rank rank_of(const Json& node, const std::string& name) const {
    Rank rank{{here_.ranks[0].groups[0]}, memory_of(node, name, default_node_gib) / 2};
    rank.groups[0].computes = false;
    const Json& workers = list(node, "workers", name, max_accelerators + 1);
    for (std::size_t w = 0; w < workers.size(); ++w) {
      WorkerGroup group = group_of(workers[w], fmt::format("worker {} of {}", w + 1, name));
      if (group.kind == Kind::cpu) {
        if (rank.groups[0].computes) refuse(name + " lists its cores twice");
        rank.groups[0] = group;
        continue;
      }
      if (rank.groups.size() > 1 && rank.groups[1].kind != group.kind)
        refuse(name + " has two accelerator back ends: list it as a node for each");
      for (int left = std::exchange(group.count, 1); left > 0; --left) {
        group.index = narrow(std::ssize(rank.groups) - 1);
        rank.groups.push_back(group);
      }
    }
    const int accelerators = narrow(std::ssize(rank.groups) - 1);
    if (accelerators > max_accelerators)
      refuse(fmt::format("{} has more than {} accelerators", name, max_accelerators));
    WorkerGroup& cores = rank.groups[0];
    // Each accelerator keeps a core busy with its driver.
    cores.busy = cores.count =
        cores.computes ? std::max(1, cores.count - accelerators) : cores_for_accelerator * accelerators;
    return rank;
  }

  const Machine& here_;
};

}  // namespace

Machine read_machine_file(const std::filesystem::path& path, const Machine& here, Index memory_bytes) {
  return MachineFile(path, here).machine(memory_bytes);
}

}  // namespace startile::formats
