// A task with its types erased: all that the runtime needs to know of it.
#pragma once

#include <memory>
#include <startile/runtime/cost.hpp>
#include <startile/runtime/detail/execution/opencl.hpp>
#include <startile/runtime/detail/execution/stopwatch.hpp>
#include <startile/runtime/worker.hpp>
#include <vector>

namespace startile::scheduling {
class Task;
}

namespace startile::detail {

struct TileState;
struct Tally;

/// `memory` is a pointer or a cl_mem. It is null for an empty tile.
struct RawView {
  void* memory = nullptr;
  Shape shape;
  Index row_stride = 0;
  Index plane_stride = 0;
};

enum class Access { read, write, update, scratch, part };

constexpr bool reads(Access access) { return access == Access::read || access == Access::update; }
constexpr bool writes(Access access) { return access == Access::write || access == Access::update; }

struct Operand {
  std::shared_ptr<TileState> tile;
  Access access;
};

struct Task {
  Task() = default;
  Task(const Task&) = delete;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual void run(Cpu, const RawView*) {}
  virtual void run(Gpu, const RawView*) {}
  virtual void run(OpenCl, const RawView*) {}
  virtual void run(Fpga, const RawView*) {}

  std::vector<Operand> operands;
  std::vector<std::size_t> list_sizes;  ///< Of each `Many` parameter.
  /// Operands in a GPU's memory that its kernels cannot take as they lie. Workspace for each ends `operands`.
  std::vector<std::size_t> packed;
  Load load;
  int priority = 0;
  int only_group = -1;

  // Filled in by the runtime. A transfer has no tally.
  Tally* tally = nullptr;
  Index id = 0;
  Index number = 0;  ///< Like `id`, but among the tasks of all graphs.
  std::shared_ptr<scheduling::Task> ready;
  double starpu_seconds = -1;  ///< What StarPU's own model predicted, if it did.
  unsigned groups = 0;         ///< A bit for each group of workers that may take it.
  int worker = 0;
  int node = 0;  ///< The memory that a transfer holds its tile in.
  bool is_warm_up = false;
  bool is_message = false;
  double start = 0;
  double end = 0;
  double noticed = 0;  ///< When the host learned of the end.
  opencl::Launch last_launch;
  gpu::Stopwatch stopwatch;
  double setup_seconds = 0;
  double path_seconds = 0;  ///< The longest chain of tasks that ends with this one.
  std::vector<Index> predecessors;
};

}  // namespace startile::detail
