// The cores, memory and instruction set that this process may use.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <startile/runtime/view.hpp>
#include <string>
#include <vector>

struct hwloc_topology;

namespace startile::detail {

class Host {
 public:
  Host();

  [[nodiscard]] std::string cpu_name() const;
  [[nodiscard]] int core_count() const;
  [[nodiscard]] int numa_node_count() const;
  /// The numbers of the physical cores that the binding allows.
  [[nodiscard]] const std::vector<int>& allowed_cores() const { return allowed_; }
  /// Keeps the calling thread on the allowed part of a core.
  void pin_thread(int core) const;

 private:
  std::shared_ptr<hwloc_topology> topology_;
  std::vector<int> allowed_;
  std::vector<std::vector<unsigned>> threads_of_core_;
};

struct CgroupLimits {
  std::optional<double> cores;
  std::optional<Index> memory_bytes;
};

/// The tightest limits from the group up to the root, in cgroup version 1 or 2.
CgroupLimits cgroup_limits(const std::filesystem::path& membership = "/proc/self/cgroup",
                           const std::filesystem::path& mount = "/sys/fs/cgroup");

/// The lesser of RAM and the cgroup's limit.
Index usable_memory_bytes();
Index peak_memory_bytes();

/// The best instruction set for the CPU kernels under this cap, which may be empty.
std::string simd_level(const std::string& cap);
/// For the whole process.
void use_simd(const std::string& level);

}  // namespace startile::detail
