// How a snapshot's cells reach the kernels. With cores alone, one task reads and reduces, so the cells stay in its
// cache. With an accelerator they are read into tiles, and the scheduler places the reduction.
#pragma once

#include <startile/codelets/fields/reduce.hpp>
#include <startile/tasks/fields.hpp>
#include <startile/tasks/fields/detail/tree.hpp>

namespace startile::fields::detail {

/// One pass over one snapshot.
struct Sweep {
  Sweep(const Snapshot& snapshot, Pass own, Result& into);

  Pass pass;
  Result* result;
  std::vector<std::shared_ptr<const Field>> inputs;
  Triple block;  ///< No input has a seam within one of these.
  Grain grain;
  AxisOrder order;
  Index cell_bytes = 0;  ///< Of all inputs.

  /// Its cells in bricks that take at most these bytes with their halo.
  [[nodiscard]] Bricks bricks(const Cuboid& cells, Index bytes, bool with_workspace) const;
  /// The computing, and the reading unless that is part of it.
  [[nodiscard]] std::vector<Load> loads(bool on_cores_alone) const;
};

/// The task of cores alone.
struct Stream {
  static constexpr auto name = "fields_stream";
  static constexpr int version = 1;
  struct Args {
    std::shared_ptr<const Sweep> sweep;
    Cuboid cells;
    Index bytes = 0;  ///< That it may hold.
  };
  using Signature = void(Args, In<double>, Out<Index>);

  static std::string variant(const Args& a);
  static Work work(const Args& a) { return a.sweep->pass.recipe->work(a.cells.cells()); }
  static Work operations(const Args&) { return {20, 12, 20}; }
  static void run(Cpu, const Args&, In<double> edges, Out<Index>);
};

class Feeder {
 public:
  explicit Feeder(Graph& graph);
  /// What a core takes of a file at a time, on a rank without an accelerator.
  static Index stream_bytes(const Rank& rank);

  /// Submits cells of one block.
  void submit(const std::shared_ptr<const Sweep>& sweep, const Cuboid& cells, const Tile<double>& edges,
              Tree& tree) const;
  [[nodiscard]] Tree tree(const Sweep& sweep) const;

 private:
  void submit_tiles(const Sweep& sweep, const Cuboid& cells, const Tile<double>& edges, Tree& tree) const;

  Graph& graph_;
  Rank rank_;
  Index stream_bytes_;
  std::shared_ptr<void> reservation_;
};

}  // namespace startile::fields::detail
