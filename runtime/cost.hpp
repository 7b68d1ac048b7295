/// @file
/// How a codelet states its work, so that performance models can predict its time.
#pragma once

#include <array>
#include <string>

namespace startile {

/// Up to three measures of a task's work, such as halo-pixel pairs and pixels. A performance model holds the seconds
/// that one unit of each measure takes.
using Work = std::array<double, 3>;

/// Names a performance model. Each device has its own model under this name.
struct ModelId {
  std::string codelet;       ///< The codelet's name.
  int version = 1;           ///< Raise it when the kernel's speed changes, so that old models are not used.
  std::string variant = {};  ///< Tells apart uses of one codelet that differ in speed. May be empty.
  /// The rough number of arithmetic operations in one unit of each measure of work. It is used only for the first guess
  /// on a device that has no model yet.
  Work operations = {1, 1, 1};

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(codelet, version, variant, operations);
  }
};

/// All the work of one codelet in a job, or in one cell of a job.
struct Load {
  ModelId model;                 ///< The model that prices the work.
  Work work = {};                ///< The amount of work, in the codelet's own units.
  double bytes_up = 0;           ///< Bytes that must be copied to a device that does this work.
  double bytes_down = 0;         ///< Bytes that must be copied back from that device.
  unsigned kinds = 1;            ///< The kinds of worker that have a kernel, as a mask of kind_bit() values.
  bool needs_double = false;     ///< Whether the worker must have double precision.
  bool is_io = false;            ///< Whether the work is reading or writing, which CPU workers do.
  std::string fpga_kernel = {};  ///< The FPGA kernel's name. Empty if there is none for these arguments.
  int most_workers = 0;          ///< The most workers that can share the work, over all ranks. 0 for any number.

  /// Returns a copy whose work and bytes are multiplied by `factor`.
  [[nodiscard]] Load times(double factor) const {
    Load load = *this;
    for (double& term : load.work) term *= factor;
    load.bytes_up *= factor;
    load.bytes_down *= factor;
    return load;
  }

  /// Returns whether `other` has the same codelet and variant.
  [[nodiscard]] bool is_like(const Load& other) const {
    return model.codelet == other.model.codelet && model.variant == other.model.variant;
  }
  /// Adds the work and the bytes of `other`, for which is_like() should hold.
  void add(const Load& other) {
    for (std::size_t i = 0; i < work.size(); ++i) work[i] += other.work[i];
    bytes_up += other.bytes_up;
    bytes_down += other.bytes_down;
  }

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, work, bytes_up, bytes_down, kinds, needs_double, is_io, fpga_kernel, most_workers);
  }
};

/// Returns the load of reading or writing `bytes` bytes on the CPU workers. `name` picks the performance model.
inline Load io_load(const std::string& name, double bytes) {
  return {.model = {.codelet = name, .operations = {8, 0, 0}}, .work = {bytes}, .is_io = true};
}

}  // namespace startile
