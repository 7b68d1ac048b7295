// Starts the kernels of far.kernels.h, trace.kernels.h and posterior.kernels.h, on CUDA, HIP and OpenCL alike.
#pragma once

#include <startile/codelets/lens/posterior.hpp>
#include <startile/codelets/prelude/team.hpp>

namespace startile::lens::detail {

ST_KERNEL_NAME(lens_far_blocks, FAR_NODES / 2, 4);
ST_KERNEL_NAME(lens_far_leaves, FAR_TEAM, 2);
ST_KERNEL_NAME(lens_trace, TRACE_TEAM, 4);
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

/// The four operands are addresses on the device.
void trace_on(const auto& teams, const TraceArgs& a, int is_single, auto planes, auto halos, auto rays, auto maps) {
  const int lanes = rays_per_thread(traced_for(a.tile.maps));
  const Index threads = a.tracing.listed > 0 ? ceil_div(a.tile.nx, lanes) : a.tile.nx * ceil_div(a.tile.ny, lanes);
  if (threads > 0)
    teams.launch(lens_trace, ceil_div(threads, TRACE_TEAM), 1, a.tile, a.tracing, is_single, planes, halos, rays, maps);
}

/// `trace(TraceArgs)` maps one sample of several planes into `work`.
template <class Teams>
void posterior_on(const Teams& teams, const Sampling& a, int is_single, const auto& trace, const auto& halos,
                  const auto& basis, const auto& nodes, const auto& work, const auto& maps) {
  a.for_each_piece(work.shape.size(), [&](const FarTile& piece) {
    const MomentLayout keeping = a.keeping(piece.nx * piece.ny);
    const Index across = ceil_div(keeping.stride, FAR_TEAM);
    for (int sample = 0; sample < a.samples; ++sample) {
      const TraceArgs one = a.of_sample(piece, sample);
      one.tracing.planes > 0 ? trace(one) : far_on(teams, one.tile, 0, halos, basis, nodes, work);
      teams.launch(lens_keep, across, keeping.planes, keeping, sample, Teams::memory(work));
    }
    teams.launch(lens_summarise, across, keeping.planes, keeping, piece.nx,
                 (piece.y - a.tile.y) * a.tile.nx + piece.x - a.tile.x, a.tile.nx, a.tile.nx * a.tile.ny, is_single,
                 Teams::memory(work), Teams::memory(maps));
  });
}

}  // namespace startile::lens::detail
