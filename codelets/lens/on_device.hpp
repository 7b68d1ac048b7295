// Starts the kernels of far.kernels.h and posterior.kernels.h, on CUDA, HIP and OpenCL alike.
#pragma once

#include <startile/codelets/lens/posterior.hpp>
#include <startile/codelets/prelude/team.hpp>

namespace startile::lens::detail {

ST_KERNEL_NAME(lens_far_blocks, FAR_NODES / 2, 4);
ST_KERNEL_NAME(lens_far_leaves, FAR_TEAM, 2);
ST_KERNEL_NAME(lens_keep, FAR_TEAM, 4);
ST_KERNEL_NAME(lens_summarise, FAR_TEAM, 4);

/// `is_single` says whether `maps` takes floats.
template <class Teams>
void far_on(const Teams& teams, const FarTile& tile, int is_single, const auto& halos, const auto& basis,
            const auto& nodes, const auto& maps) {
  const Index blocks = blocks_in(tile);
  if (blocks == 0) return;
  int shares = 0;
  if (tile.order > 0) {
    // A tile has too few blocks to fill a device, and a team would take long over all the halos.
    const Index room = nodes.shape.size() / block_values(tile.order) / blocks;
    shares = narrow(std::clamp<Index>(std::min<Index>(room, tile.halos / 8), 1, 32));
    teams.launch(lens_far_blocks, blocks, shares, tile, shares, Teams::memory(halos), Teams::memory(basis),
                 Teams::memory(nodes));
  }
  teams.launch(lens_far_leaves, ceil_div(tile.nx, FAR_LEAF) * ceil_div(tile.ny, FAR_LEAF), 1, tile, shares, is_single,
               Teams::memory(halos), Teams::memory(basis), Teams::memory(nodes), Teams::memory(maps));
}

template <class Teams>
void posterior_on(const Teams& teams, const Sampling& a, int is_single, const auto& halos, const auto& basis,
                  const auto& nodes, const auto& work, const auto& maps) {
  a.for_each_piece(work.shape.size(), [&](FarTile piece) {
    const Keeping keeping = a.keeping(piece.nx * piece.ny);
    const Index across = ceil_div(keeping.stride, FAR_TEAM);
    for (int sample = 0; sample < a.samples; ++sample, piece.first_halo += piece.halos) {
      far_on(teams, piece, 0, halos, basis, nodes, work);
      teams.launch(lens_keep, across, keeping.planes, keeping, sample, Teams::memory(work));
    }
    teams.launch(lens_summarise, across, keeping.planes, keeping, piece.nx,
                 (piece.y - a.tile.y) * a.tile.nx + piece.x - a.tile.x, a.tile.nx, a.tile.nx * a.tile.ny, is_single,
                 Teams::memory(work), Teams::memory(maps));
  });
}

}  // namespace startile::lens::detail
