// How a snapshot's cells reach the kernels. With cores alone, one task reads and reduces, so the cells stay in its
// cache. With an accelerator they are read into tiles, and the scheduler places the reduction.
#pragma once

#include <startile/codelets/fields/reduce.hpp>
#include <startile/tasks/fields/detail/tree.hpp>
#include <startile/tasks/fields/snapshot.hpp>

namespace startile::fields::detail {

/// One pass over one snapshot.
struct Scan {
  Scan(const Snapshot& snapshot, Index number, const Cuboid& cells, Pass own);

  Index snapshot_number;  ///< The snapshot's place in the job, which is also its result's place.
  Cuboid box;
  Pass pass;
  std::vector<std::shared_ptr<const Field>> inputs;
  Triple block;  ///< The size of the largest blocks that no input splits between files.
  Grain grain;
  AxisOrder order;
  Index cell_bytes = 0;  ///< The bytes of one cell, summed over the inputs.

  /// Cuts `cells` into bricks that each take at most `bytes` with their halo.
  [[nodiscard]] Bricks bricks(const Cuboid& cells, Index bytes, bool with_workspace) const;
  /// Returns the load of computing, and then that of reading if separate tasks read.
  [[nodiscard]] std::vector<Load> loads(bool on_cores_alone) const;
};

/// The codelet that reads cells and reduces them in one task, on a rank without an accelerator.
struct Stream : StreamModel {
  struct Args {
    std::shared_ptr<const Scan> scan;
    Cuboid cells;
    Index bytes = 0;  ///< The most bytes of cells that the task may hold at a time.
  };
  using Signature = void(Args, In<double>, Out<Index>);

  static std::string variant(const Args& a);
  static Work work(const Args& a) { return a.scan->pass.recipe->work(a.cells.cells()); }
  static Work operations(const Args&) { return operations_per_unit; }
  static void run(Cpu, const Args&, In<double> edges, Out<Index>);
};

/// Submits the tasks that reduce a scan's cells.
class Feeder {
 public:
  explicit Feeder(Graph& graph);
  /// Returns the bytes of a file that a core takes at a time, on a rank without an accelerator.
  static Index stream_bytes(const Rank& rank);

  /// Submits cells of one block.
  void submit(const std::shared_ptr<const Scan>& scan, const Cuboid& cells, const Tile<double>& edges,
              Tree& tree) const;
  [[nodiscard]] Tree tree(const Scan& scan) const;

 private:
  void submit_tiles(const Scan& scan, const Cuboid& cells, const Tile<double>& edges, Tree& tree) const;

  Graph& graph_;
  Rank rank_;
  Index stream_bytes_;
  std::shared_ptr<void> reservation_;
};

}  // namespace startile::fields::detail
