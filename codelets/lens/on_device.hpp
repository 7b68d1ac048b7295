// Starts the kernels of far.kernels.h, trace.kernels.h and posterior.kernels.h, on CUDA, HIP and OpenCL alike. The lens
// kernels are compiled once for each set of derivatives, so the `device` of a lens codelet's `launch` picks a build:
//
//   with_far_code(maps, call)   Calls `call(teams)` with the Teams of FarCode for these maps.
//   trace(args, is_single, planes, halos, rays, maps)   Calls `trace_on` with the Teams of TraceCode.
//   memory(view)                Returns a tile's address on the device.
#pragma once

#include <startile/codelets/lens/list.hpp>

namespace startile::lens::detail {

ST_KERNEL_NAME(lens_far_blocks, FAR_NODES / 2, 4);
ST_KERNEL_NAME(lens_far_leaves, FAR_TEAM, 2);
ST_KERNEL_NAME(lens_trace, TRACE_TEAM, 4);
ST_KERNEL_NAME(lens_keep, FAR_TEAM, 4);
ST_KERNEL_NAME(lens_summarise, FAR_TEAM, 4);

/// Starts the kernels that map one tile with far halos interpolated. `is_single` is 1 if `maps` holds floats.
void far_on(const auto& teams, const FarTile& tile, int is_single, const auto& halos, const auto& basis,
            const auto& nodes, const auto& maps) {
  const Index blocks = blocks_in(tile);
  if (blocks == 0) return;
  int shares = 0;
  if (tile.order > 0) {
    // A tile has too few blocks to fill a device, and a team would take long over all the halos.
    const Index room = nodes.shape.size() / block_values(tile.order) / blocks;
    shares = narrow(std::clamp<Index>(std::min<Index>(room, tile.halos / 8), 1, 32));
    teams.launch(lens_far_blocks, blocks, shares, tile, shares, halos, basis, nodes);
  }
  teams.launch(lens_far_leaves, ceil_div(tile.nx, FAR_LEAF) * ceil_div(tile.ny, FAR_LEAF), 1, tile, shares, is_single,
               halos, basis, nodes, maps);
}

/// Starts the tracing kernel. `planes`, `halos`, `rays` and `maps` are addresses on the device.
void trace_on(const auto& teams, const TraceArgs& a, int is_single, auto planes, auto halos, auto rays, auto maps) {
  const int lanes = rays_per_thread(traced_for(a.tile.maps));
  const Index threads = a.tracing.listed > 0 ? ceil_div(a.tile.nx, lanes) : a.tile.nx * ceil_div(a.tile.ny, lanes);
  if (threads > 0)
    teams.launch(lens_trace, ceil_div(threads, TRACE_TEAM), 1, a.tile, a.tracing, is_single, planes, halos, rays, maps);
}

template <class T>
void EvaluateFar<T>::launch(const auto& device, const Args& a, auto halos, auto basis, auto nodes, auto maps) {
  device.with_far_code(a.tile.maps,
                       [&](const auto& teams) { far_on(teams, a.tile, sizeof(T) == 4, halos, basis, nodes, maps); });
}

/// `trace(TraceArgs)` must map one sample of several planes into `work`.
void posterior_on(const auto& teams, const Sampling& a, int is_single, const auto& trace, const auto& halos,
                  const auto& basis, const auto& nodes, const auto& work, const auto& maps) {
  a.for_each_piece(work.shape.size(), [&](const FarTile& piece) {
    const MomentLayout layout = a.moment_layout(piece.nx * piece.ny);
    const Index across = ceil_div(layout.stride, FAR_TEAM);
    for (int sample = 0; sample < a.samples; ++sample) {
      const TraceArgs one = a.of_sample(piece, sample);
      one.tracing.planes > 0 ? trace(one) : far_on(teams, one.tile, 0, halos, basis, nodes, work);
      teams.launch(lens_keep, across, layout.planes, layout, sample, work);
    }
    teams.launch(lens_summarise, across, layout.planes, layout, piece.nx,
                 (piece.y - a.tile.y) * a.tile.nx + piece.x - a.tile.x, a.tile.nx, a.tile.nx * a.tile.ny, is_single,
                 work, maps);
  });
}

template <class T>
void EvaluatePosterior<T>::launch(const auto& device, const Args& a, auto planes, auto halos, auto basis, auto nodes,
                                  auto work, auto maps) {
  const auto trace = [&](const TraceArgs& one) { TraceGrid<double>::launch(device, one, planes, halos, work); };
  device.with_far_code(a.tile.maps, [&](const auto& teams) {
    posterior_on(teams, a, sizeof(T) == 4, trace, halos, basis, nodes, work, maps);
  });
}

#ifdef ST_GPU_COMPILER
/// The `device` on CUDA and HIP. Its functions are in far_gpu.cu and trace_gpu.cu, which compile side by side.
struct GpuDevice {
  Gpu worker;

  template <class Call>
  void with_far_code(unsigned maps, Call call) const;
  void trace(const TraceArgs& a, int is_single, Address planes, Address halos, Address rays, Address maps) const;
  static Address memory(const auto& view) { return Address{view.data}; }
};
#endif

}  // namespace startile::lens::detail
