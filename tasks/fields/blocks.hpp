/// \file
/// Exact statistics of a grid whose cells are in a graph's tiles already. Triples are x, y, z.
#pragma once

#include <startile/runtime/graph.hpp>
#include <startile/tasks/fields/result.hpp>
#include <variant>

namespace startile::fields {

/// A block of a grid, with one tile for each field. The tiles are reduced in the memory that holds them.
struct Block {
  /// One field's cells.
  struct Cells {
    std::variant<Tile<const float>, Tile<const double>> tile;  ///< A dense tile, with the cells and any ghost cells.
    Index first = 0;                                           ///< The index in the tile of the first interior cell.
    Triple strides = {};  ///< The distance between neighbouring cells, in elements. None may be negative.
  };
  Cuboid interior;            ///< The block's cells without ghosts, in the whole grid's indices.
  std::vector<Cells> fields;  ///< One entry for each name in the grid's `fields`, in that order.
  int group = 0;              ///< The group of workers whose memory holds the tiles. Group 0 is the CPU cores.
};

/// Returns the statistics of all ranks' blocks, on every rank. Collective, and waits for the graph. Bad input throws
/// InputError before a task is submitted, except that blocks which miss or repeat cells are found at the end.
/// \param grid The whole grid, which is the same on every rank.
/// \param blocks This rank's blocks. All ranks' blocks together must hold each cell of the request's box once.
/// \param request What to compute. A histogram must have a range.
/// \param tile The number of planes in a task, along the slowest axis, or 0 to choose it from the workers.
Result reduce(Graph& graph, const Grid& grid, const std::vector<Block>& blocks, const Request& request, Index tile = 0);

}  // namespace startile::fields
