/// @file
/// Cuts a grid of independent cells into tiles for each rank and kind of worker. Nothing here needs a running session.
#pragma once

#include <optional>
#include <startile/runtime/machine.hpp>
#include <vector>

namespace startile {

/// A grid of independent cells, such as pixels, and what one cell costs.
struct TilingRequest {
  Index nx = 0;               ///< The number of cells in a row.
  Index ny = 1;               ///< The number of rows.
  Load compute;               ///< The computing that one cell needs.
  std::vector<Load> io = {};  ///< The reading and writing that one cell needs.
  Index bytes_per_cell = 0;   ///< The bytes that one cell takes in all of a tile's arrays.
  bool buffered = false;      ///< Whether tiles have buffers of their own, and do not lie in the caller's arrays.
  Index edge = 0;             ///< The edge of equal tiles, in cells. 0 sizes the tiles from the performance models.
  /// The fewest cells to aim for in an accelerator's tile. Set it if each tile brings extra work, as a halo does.
  Index least_for_accelerator = 0;
  /// Tiles that are sized from the models are made of whole squares with this edge, in cells. The squares are made
  /// smaller if memory is short.
  Index grain = 1;
};

/// One rank's part of the grid: a range of positions in row-major order. A position is a tile if the tiles are equal,
/// and otherwise a square of Tiling::grain cells on a side.
struct Share {
  /// The part of a rank's range that is cut into tiles for one group of workers.
  struct Lane {
    Index begin = 0;      ///< The lane's first position.
    Index end = 0;        ///< Just past the lane's last position.
    Index least = 1;      ///< The fewest positions to aim for in a tile.
    Index most = 1;       ///< The most positions in a tile.
    double fraction = 1;  ///< The fraction of the lane's remaining positions that the next tile takes.
    double lead = 0;      ///< A tile is submitted this many of its own durations before it is due to end.
  };
  std::vector<Lane> lanes;    ///< The parts of the range.
  Index cells = 0;            ///< The number of cells in the share.
  Index tiles = 0;            ///< The number of tiles. Consecutive ranks that are alike may share one estimate.
  Index tasks_in_flight = 0;  ///< The number of submitted tasks that keeps the workers busy.
  Index bytes_in_flight = 0;  ///< The bytes of buffers that those tasks need.

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(lanes, cells, tiles, tasks_in_flight, bytes_in_flight);
  }
};

/// The tiles of a grid, and the rank that owns each. It stores the rule that makes the tiles, so its size does not grow
/// with the job.
struct Tiling {
  Index nx = 0;               ///< The number of cells in a row of the grid.
  Index ny = 0;               ///< The number of rows in the grid.
  Index tile_nx = 0;          ///< The width of equal tiles, in cells. 0 if the tiles are sized from the models.
  Index tile_ny = 0;          ///< The height of equal tiles, in cells. 0 if the tiles are sized from the models.
  std::vector<Share> shares;  ///< One share for each rank.
  Index grain = 1;            ///< The edge, in cells, of the squares that the tiles are made of.

  /// Calls `visit(Box)` for each tile of `rank`, in the order in which the tiles are best submitted.
  template <class Visit>
  void for_each(int rank, Visit visit) const {
    std::vector<Index> next;
    for (const Share::Lane& lane : shares[rank].lanes) next.push_back(lane.begin);
    while (const std::optional<Box> box = take(shares[rank], next)) visit(*box);
  }

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(nx, ny, tile_nx, tile_ny, shares, grain);
  }

 private:
  [[nodiscard]] std::optional<Box> take(const Share& share, std::vector<Index>& next) const;
  [[nodiscard]] Box box_at(const Share::Lane& lane, Index at) const;
};

/// Returns the tiles for `request` on `machine`. Ranks get cells in proportion to their predicted speed, and tiles are
/// sized for each kind of worker. Throws InputError if a rank has no worker that can run the codelet.
Tiling plan_tiling(const Machine& machine, const TilingRequest& request);

}  // namespace startile
