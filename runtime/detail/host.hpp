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

/// Caps the instruction set of the CPU kernels (no cap if empty), and names the one that they will use.
std::string select_simd(const std::string& cap);

}  // namespace startile::detail
