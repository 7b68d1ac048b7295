// A description of the workers on every rank. It is plain data, so plans can be made for machines that are not here.
#pragma once

#include <memory>
#include <startile/runtime/cost.hpp>
#include <startile/runtime/view.hpp>
#include <string>
#include <vector>

namespace startile {

namespace detail {
class Models;
}

enum class Kind { cpu, cuda, hip, opencl, fpga };

constexpr unsigned kind_bit(Kind kind) { return 1U << static_cast<unsigned>(kind); }
constexpr bool uses_opencl(Kind kind) { return kind == Kind::opencl || kind == Kind::fpga; }
const char* kind_name(Kind kind);

/// Workers that are alike: a rank's CPU workers, or one accelerator.
struct WorkerGroup {
  Kind kind = Kind::cpu;
  std::string name = {};  ///< The model name of the device.
  std::string simd = {};  ///< CPUs only.
  int index = 0;          ///< The device's number within its kind.
  int count = 1;
  int busy = 1;          ///< Cores at work on this host, or ranks that use this accelerator.
  bool computes = true;  ///< False for CPU workers that only read and write.
  bool has_double = true;
  bool on_host = true;  ///< It uses the host's cores and memory, as PoCL does.
  Index memory_bytes = 0;
  std::vector<std::string> kernels = {};  ///< Those of an FPGA's bitstream. Without one it compiles any.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(kind, name, simd, index, count, busy, computes, has_double, on_host, memory_bytes, kernels);
  }
  bool operator==(const WorkerGroup&) const = default;
};

struct Rank {
  std::vector<WorkerGroup> groups;  ///< The CPU workers come first.
  Index memory_bytes = 0;           ///< The bound on data buffers.

  /// Whether group `group` takes this load. CPUs that do not compute still take what no accelerator can.
  [[nodiscard]] bool takes(std::size_t group, const Load& load) const;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(groups, memory_bytes);
  }
  bool operator==(const Rank&) const = default;
};

/// What one worker is predicted to need for a load.
struct Estimate {
  double latency = 0;  ///< Per task.
  double kernel = 0;
  double link = 0;       ///< In the busier direction.
  bool guessed = false;  ///< Nothing was ever measured on this device.

  /// Streamed tiles overlap their copies with kernels, so the slowest of the three sets the pace.
  [[nodiscard]] double streamed() const { return kernel > link ? kernel : link; }
};

/// What one rank can send, or receive, whatever the others do.
struct Network {
  double bytes_per_second = 0;
  double latency = 0;

  [[nodiscard]] double seconds(double bytes, double messages) const {
    return (bytes_per_second > 0 ? bytes / bytes_per_second : 0) + messages * latency;
  }
};

struct Machine {
  std::vector<Rank> ranks;
  std::shared_ptr<const detail::Models> models;
  Network network = {};  ///< Left at 0, it costs nothing.

  [[nodiscard]] Estimate estimate(const Load& load, const WorkerGroup& group) const;
};

}  // namespace startile
