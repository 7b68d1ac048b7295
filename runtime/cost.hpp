// How a codelet states its work.
#pragma once

#include <array>
#include <string>

namespace startile {

/// Up to three measures of a task's work, such as pairs and pixels. A model gives each a price.
using Work = std::array<double, 3>;

/// Names a performance model, less the device.
struct ModelId {
  std::string codelet;
  int version = 1;
  std::string variant = {};
  /// Roughly the arithmetic operations in one unit of each kind of work. It only seeds the model of a new device.
  Work operations = {1, 1, 1};

  template <class Visit>
  void fields(Visit&& visit) {
    visit(codelet, version, variant, operations);
  }
};

/// All the work of one codelet in a job, or in one cell of a job.
struct Load {
  ModelId model;
  Work work = {};
  double bytes_up = 0;    ///< Must reach a device that does this work.
  double bytes_down = 0;  ///< Must come back from it.
  unsigned kinds = 1;     ///< The kinds of worker that have a kernel: see `kind_bit`.
  bool needs_double = false;
  bool is_io = false;
  std::string fpga_kernel = {};  ///< Empty if an FPGA has no form for these arguments.
  int most_workers = 0;          ///< That can share it, over all ranks; 0 for any number.

  [[nodiscard]] Load times(double factor) const {
    Load load = *this;
    for (double& term : load.work) term *= factor;
    load.bytes_up *= factor;
    load.bytes_down *= factor;
    return load;
  }

  [[nodiscard]] bool is_like(const Load& other) const {
    return model.codelet == other.model.codelet && model.variant == other.model.variant;
  }
  void add(const Load& other) {
    for (std::size_t i = 0; i < work.size(); ++i) work[i] += other.work[i];
    bytes_up += other.bytes_up;
    bytes_down += other.bytes_down;
  }

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, work, bytes_up, bytes_down, kinds, needs_double, is_io, fpga_kernel, most_workers);
  }
};

/// Reading or writing on the CPU workers. `name` picks the model, and the work is in bytes.
inline Load io_load(const std::string& name, double bytes) {
  return {.model = {.codelet = name, .operations = {8, 0, 0}}, .work = {bytes}, .is_io = true};
}

}  // namespace startile
