#include <fmt/format.h>
#include <hwloc.h>
#include <hwy/targets.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <startile/runtime/detail/system/host.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace fs = std::filesystem;

namespace {

using Bitmap = std::unique_ptr<hwloc_bitmap_s, decltype(&hwloc_bitmap_free)>;
Bitmap empty_bitmap() { return {hwloc_bitmap_alloc(), hwloc_bitmap_free}; }

/// The positive numbers at the start of a file. "max" and -1 mean no limit, and give none.
std::vector<double> numbers_in(const fs::path& path) {
  std::ifstream file(path);
  std::vector<double> numbers;
  for (double value = 0; file >> value && value > 0;) numbers.push_back(value);
  return numbers;
}

void tighten(CgroupLimits& limits, const fs::path& folder) {
  std::vector<double> quota = numbers_in(folder / "cpu.max");
  for (const char* name : {"cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
    for (const double value : numbers_in(folder / name)) quota.push_back(value);
  }
  if (quota.size() == 2) limits.cores = std::min(limits.cores.value_or(1e9), quota[0] / quota[1]);
  for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
    for (const double value : numbers_in(folder / name)) {
      const auto bytes = static_cast<Index>(std::min(value, 1e18));
      limits.memory_bytes = std::min(limits.memory_bytes.value_or(bytes), bytes);
    }
  }
}

}  // namespace

Host::Host() {
  hwloc_topology_t topology = nullptr;
  if (hwloc_topology_init(&topology) != 0) throw MachineError("hwloc does not start");
  topology_.reset(topology, hwloc_topology_destroy);
  hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PACKAGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
  if (hwloc_topology_load(topology) != 0) throw MachineError("hwloc cannot read this machine's topology");

  const Bitmap mask = empty_bitmap();
  if (hwloc_get_cpubind(topology, mask.get(), HWLOC_CPUBIND_THREAD) != 0) hwloc_bitmap_fill(mask.get());
  const int depth = hwloc_get_type_or_below_depth(topology, HWLOC_OBJ_CORE);
  for (unsigned c = 0; c < hwloc_get_nbobjs_by_depth(topology, depth); ++c) {
    hwloc_const_cpuset_t threads = hwloc_get_obj_by_depth(topology, depth, c)->cpuset;
    std::vector<unsigned>& allowed = threads_of_core_.emplace_back();
    for (int t = hwloc_bitmap_first(threads); t >= 0; t = hwloc_bitmap_next(threads, t)) {
      if (hwloc_bitmap_isset(mask.get(), t) != 0) allowed.push_back(t);
    }
    // A core goes by the number of its first thread that this process may use.
    if (!allowed.empty()) allowed_.push_back(static_cast<int>(allowed.front()));
  }
}

std::string Host::cpu_name() const {
  hwloc_obj_t package = hwloc_get_obj_by_type(topology_.get(), HWLOC_OBJ_PACKAGE, 0);
  if (package == nullptr) package = hwloc_get_root_obj(topology_.get());
  const auto info = [&](const char* key) -> std::string {
    const char* value = hwloc_obj_get_info_by_name(package, key);
    return value != nullptr ? value : "";
  };
  std::string name = info("CPUModel").empty() ? "CPU" : info("CPUModel");
  name.erase(name.find_last_not_of(' ') + 1);
  // Virtual machines give one vague name to many generations.
  if (name.find_first_of("0123456789") == std::string::npos && !info("CPUModelNumber").empty()) {
    name += fmt::format(" (family {}, model {})", info("CPUFamilyNumber"), info("CPUModelNumber"));
  }
  return name;
}

int Host::core_count() const { return static_cast<int>(threads_of_core_.size()); }

int Host::numa_node_count() const { return hwloc_get_nbobjs_by_type(topology_.get(), HWLOC_OBJ_NUMANODE); }

void Host::pin_thread(int core) const {
  const Bitmap set = empty_bitmap();
  for (const std::vector<unsigned>& threads : threads_of_core_) {
    if (threads.empty() || static_cast<int>(threads.front()) != core) continue;
    for (const unsigned thread : threads) hwloc_bitmap_set(set.get(), thread);
  }
  hwloc_set_cpubind(topology_.get(), set.get(), HWLOC_CPUBIND_THREAD);
}

CgroupLimits cgroup_limits(const fs::path& membership, const fs::path& mount) {
  CgroupLimits limits;
  std::ifstream file(membership);
  for (std::string line; std::getline(file, line);) {  // ID:CONTROLLERS:PATH
    const std::size_t first = line.find(':');
    const std::size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && controllers != "memory" && !controllers.starts_with("cpu")) continue;
    fs::path folder = mount / controllers;
    tighten(limits, folder);
    for (const fs::path& part : fs::path(line.substr(second + 1)).relative_path()) tighten(limits, folder /= part);
  }
  return limits;
}

Index usable_memory_bytes() {
  const Index ram = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return std::min(ram, cgroup_limits().memory_bytes.value_or(ram));
}

Index peak_memory_bytes() {
  // Not getrusage, whose figure starts from that of the parent process.
  std::ifstream status("/proc/self/status");
  Index kib = 0;
  for (std::string word; status >> word;) {
    if (word == "VmHWM:" && status >> kib) break;
  }
  return kib << 10;
}

namespace {

struct Level {
  const char* name;
  std::int64_t targets;
};
#if HWY_ARCH_X86
constexpr std::array<Level, 3> levels{{{"avx512", HWY_AVX3}, {"avx2", HWY_AVX2}, {"sse4", HWY_SSE4}}};
#else
constexpr std::array<Level, 1> levels{{{"neon", HWY_NEON}}};
#endif

std::int64_t targets_above(const std::string& cap) {
  std::string names;
  std::int64_t above = 0;
  bool found = cap.empty();
  for (const Level& level : levels) {
    names += fmt::format("{}, ", level.name);
    found = found || cap == level.name;
    if (!found) above |= level.targets;
  }
  if (!found && cap != "scalar") throw InputError(fmt::format("--simd {} is not one of {}scalar", cap, names));
  return above;
}

}  // namespace

std::string simd_level(const std::string& cap) {
  static const std::int64_t supported = hwy::SupportedTargets();  // Before `use_simd` has hidden any.
  for (const Level& level : levels) {
    if ((supported & ~targets_above(cap) & level.targets) != 0) return level.name;
  }
  return "scalar";
}

void use_simd(const std::string& level) {
  hwy::DisableTargets(targets_above(level));
  hwy::GetChosenTarget().Update(hwy::SupportedTargets());
}

}  // namespace startile::detail
