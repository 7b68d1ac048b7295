// Cuts a grid of independent cells into tiles for ranks and kinds of worker. Nothing here needs a running session.
#pragma once

#include <optional>
#include <startile/runtime/machine.hpp>
#include <vector>

namespace startile {

struct TilingRequest {
  Index nx = 0;
  Index ny = 1;
  Load compute;               ///< Per cell.
  std::vector<Load> io = {};  ///< Per cell.
  Index bytes_per_cell = 0;   ///< In a tile's buffers.
  bool buffered = false;      ///< Tiles have buffers of their own, instead of lying in the caller's arrays.
  Index edge = 0;             ///< Equal tiles with this edge, or 0 to size them from the models.
  /// Cells in an accelerator's tiles, for a job where each tile brings work of its own, as a halo does.
  Index least_for_accelerator = 0;
  /// Tiles that are sized from the models are made of squares with this edge, or smaller ones if memory is short.
  Index grain = 1;
};

/// One rank's run of cells, in row-major order (of tiles when they are equal, else of the tiling's grains).
struct Share {
  /// The part of the run that is cut for one group of workers.
  struct Lane {
    Index begin = 0;
    Index end = 0;
    Index least = 1;  ///< Cells in a tile.
    Index most = 1;
    double fraction = 1;  ///< Of the lane's remaining cells, which the next tile takes.
    double lead = 0;      ///< Submit a tile this many of its own lengths before it is due to end.
  };
  std::vector<Lane> lanes;
  Index cells = 0;
  Index tiles = 0;            ///< In a run of like ranks, it may be that of the second, which is close.
  Index tasks_in_flight = 0;  ///< Enough to keep the workers busy.
  Index bytes_in_flight = 0;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(lanes, cells, tiles, tasks_in_flight, bytes_in_flight);
  }
};

/// A list of boxes with their owners, held as the rule that makes them, so its size does not grow with the job.
struct Tiling {
  Index nx = 0;
  Index ny = 0;
  Index tile_nx = 0;  ///< Not 0 for equal tiles.
  Index tile_ny = 0;
  std::vector<Share> shares;
  Index grain = 1;

  /// Calls `visit(Box)` for each tile of a rank, in the order in which they are best submitted.
  template <class Visit>
  void for_each(int rank, Visit visit) const {
    std::vector<Index> next;
    for (const Share::Lane& lane : shares[rank].lanes) next.push_back(lane.begin);
    while (const std::optional<Box> box = take(shares[rank], next)) visit(*box);
  }

  template <class Visit>
  void fields(Visit&& visit) {
    visit(nx, ny, tile_nx, tile_ny, shares, grain);
  }

 private:
  [[nodiscard]] std::optional<Box> take(const Share& share, std::vector<Index>& next) const;
  [[nodiscard]] Box box_at(const Share::Lane& lane, Index at) const;
};

/// Shares the cells between ranks in proportion to their predicted rates, and sizes the tiles of each kind of worker.
Tiling plan_tiling(const Machine& machine, const TilingRequest& request);

}  // namespace startile
