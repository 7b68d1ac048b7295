/// @file
/// A description of the workers on every rank. It is plain data, so a job can be planned for another machine.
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

/// The kinds of worker, which are also called back ends.
enum class Kind { cpu, cuda, hip, opencl, fpga };

/// Returns the bit that stands for `kind` in a mask such as Load::kinds.
constexpr unsigned kind_bit(Kind kind) { return 1U << static_cast<unsigned>(kind); }
/// Returns whether workers of this kind are driven through OpenCL.
constexpr bool uses_opencl(Kind kind) { return kind == Kind::opencl || kind == Kind::fpga; }
/// Returns "cpu", "cuda", "hip", "opencl" or "fpga".
const char* kind_name(Kind kind);

/// Workers that are alike and share their memory: a rank's CPU workers, or one accelerator.
struct WorkerGroup {
  Kind kind = Kind::cpu;   ///< The back end that drives the workers.
  std::string name = {};   ///< The model name of the device.
  std::string simd = {};   ///< The instruction set of CPU workers. Empty for an accelerator.
  int index = 0;           ///< The device's number within its kind.
  int count = 1;           ///< The number of workers.
  int busy = 1;            ///< For CPUs, the cores at work on the host. For an accelerator, the ranks that use it.
  bool computes = true;    ///< False for CPU workers that only read and write.
  bool has_double = true;  ///< Whether the device has double precision.
  bool on_host = true;     ///< Whether the workers use the host's cores and memory, as PoCL does.
  Index memory_bytes = 0;  ///< The memory of an accelerator that this rank may use.
  /// The kernels in an FPGA's bitstream. Empty if there is no bitstream, and the device then compiles any kernel.
  std::vector<std::string> kernels = {};

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(kind, name, simd, index, count, busy, computes, has_double, on_host, memory_bytes, kernels);
  }
  /// Returns whether all members are equal.
  bool operator==(const WorkerGroup&) const = default;
};

/// The workers and the memory of one process.
struct Rank {
  std::vector<WorkerGroup> groups;  ///< The CPU workers, and then each accelerator.
  Index memory_bytes = 0;           ///< The bound on the rank's data buffers.

  /// Returns whether `groups[group]` may run this load. CPU workers that only read and write still take the work that
  /// no accelerator can run.
  [[nodiscard]] bool takes(std::size_t group, const Load& load) const;

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(groups, memory_bytes);
  }
  /// Returns whether all members are equal.
  bool operator==(const Rank&) const = default;
};

/// The time that one worker is predicted to need for a load.
struct Estimate {
  double latency = 0;    ///< The fixed cost of each task, in seconds.
  double kernel = 0;     ///< Seconds in the kernel, without the latency.
  double link = 0;       ///< Seconds of copying to or from the device, whichever is longer. 0 for CPUs.
  bool guessed = false;  ///< Whether the model is a guess, since nothing was ever measured on this device.

  /// Returns the seconds for a stream of tiles. Copies in both directions overlap the kernels, so the slowest of the
  /// three sets the pace.
  [[nodiscard]] double streamed() const { return kernel > link ? kernel : link; }
};

/// The speed at which one rank can send, or receive, whatever the other ranks do.
struct Network {
  double bytes_per_second = 0;  ///< The bandwidth. 0 means that bytes take no time.
  double latency = 0;           ///< Seconds for each message.

  /// Returns the seconds that `messages` messages take, which hold `bytes` bytes in all.
  [[nodiscard]] double seconds(double bytes, double messages) const {
    return (bytes_per_second > 0 ? bytes / bytes_per_second : 0) + messages * latency;
  }
};

/// All the workers that a job may use, with the models that predict their speed.
struct Machine {
  std::vector<Rank> ranks;                       ///< One entry for each rank, in order.
  std::shared_ptr<const detail::Models> models;  ///< The performance models, which estimate() reads.
  Network network = {};                          ///< The links between ranks. By default they cost nothing.

  /// Returns the predicted time of `load` on one worker of `group`.
  [[nodiscard]] Estimate estimate(const Load& load, const WorkerGroup& group) const;
};

}  // namespace startile
