// The `launch` of each imaging codelet: which kernels it starts on CUDA, HIP and OpenCL, and with what arguments.
#pragma once

#include <span>
#include <startile/codelets/radio/list.hpp>

namespace startile::radio::detail {

namespace kernels {
ST_KERNEL_NAME(clear, 256, 1);
ST_KERNEL_NAME(sum_blocks, 256, 1);
ST_KERNEL_NAME(scan_sums, 256, 1);
ST_KERNEL_NAME(scan_blocks, 256, 1);
ST_KERNEL_NAME(count_buckets, 256, 4);
ST_KERNEL_NAME(place_samples, 256, 4);
ST_KERNEL_NAME(to_buckets, 256, 4);
ST_KERNEL_NAME(from_buckets, 256, 4);
ST_KERNEL_NAME(subtract_model, 256, 4);
ST_KERNEL_NAME(route, 256, 4);
ST_KERNEL_NAME(count_cells, 256, 4);
ST_KERNEL_NAME(place_cells, 256, 4);
ST_KERNEL_NAME(grid, 32, ST_RESIDENT(16, 5));
ST_KERNEL_NAME(merge_anchors, 64, 1);
ST_KERNEL_NAME(degrid, 32, ST_RESIDENT(16, 2));
ST_KERNEL_NAME(project, 32, ST_RESIDENT(24, 10));
ST_KERNEL_NAME(deproject, 256, 4);
ST_KERNEL_NAME(gather_lines, 256, 4);
ST_KERNEL_NAME(store_lines, 256, 4);
ST_KERNEL_NAME(store_transposed, 256, ST_RESIDENT(4, 3));
ST_KERNEL_NAME(stack_lines, 256, 4);
ST_KERNEL_NAME(unstack_lines, 256, 4);
ST_KERNEL_NAME(correct, 256, 4);
}  // namespace kernels

/// The type in which a codelet's kernels compute: its `Precision`, or float if it declares none.
template <class C>
struct PrecisionOf {
  using Type = float;
};
template <class C>
requires requires { typename C::Precision; }
struct PrecisionOf<C> {
  using Type = typename C::Precision;
};

inline Index teams_for(Index threads) { return ceil_div(threads, 256); }
template <class T>
constexpr int is_double = sizeof(T) == 8 ? 1 : 0;

/// A tile's memory comes in multiples of 64 bytes, so it may be cleared to the next multiple of 16.
void clear_bytes(const auto& device, const auto& tile, Index bytes) {
  device.launch(kernels::clear, ceil_div(bytes, Index{16} * 1024), 1, tile, narrow(ceil_div(bytes, 16)));
}

void scan_counters(const auto& device, const auto& counters, Index count) {
  const int blocks = narrow(padded_counters(count) / SCAN_BLOCK);
  device.launch(kernels::sum_blocks, blocks, 1, counters, blocks);
  device.launch(kernels::scan_sums, 1, 1, counters, blocks);
  device.launch(kernels::scan_blocks, blocks, 1, counters, blocks);
}

void order_by_cell(const auto& device, const GridArgs& a, const auto& segments, const auto& positions,
                   const auto& workspace) {
  if (a.samples == 0) return;
  const Geometry& g = a.geometry;
  const GridWorkspace at(a);
  const int samples = narrow(a.samples);
  const int segment_count = narrow(segments.shape.nx - 1);
  clear_bytes(device, workspace, at.tickets * Index{sizeof(int)});
  device.launch(kernels::count_cells, ceil_div(samples, 1024), 1, g.tile_bits, samples, segment_count, segments,
                positions, workspace, narrow(at.tickets));
  scan_counters(device, workspace, a.bins);
  device.launch(kernels::place_cells, teams_for(samples), 1, samples, workspace, narrow(at.tickets), narrow(at.order));
}

/// Orders the samples by cell, and calls `launch(Sweep)` for each cube of taps.
void for_each_cube(const auto& device, const GridArgs& a, const auto& segments, const auto& positions,
                   const auto& workspace, auto launch) {
  order_by_cell(device, a, segments, positions, workspace);
  const Geometry& g = a.geometry;
  const GridWorkspace at(a);
  for (int deep = 0; deep < g.support; deep += FOOTPRINT) {
    for (int down = 0; down < g.support; down += FOOTPRINT) {
      for (int across = 0; across < g.support; across += FOOTPRINT) {
        launch(Sweep{a.patch, g.support, g.degree, across, down, deep, narrow(a.samples), narrow(segments.shape.nx - 1),
                     narrow(at.sums), narrow(at.order)});
      }
    }
  }
}

/// Some consecutive lines in a device's workspace.
template <class Device, class Workspace>
struct Batch {
  const Device& device;
  const Workspace& workspace;
  int length;
  int first_line;
  int count;
  int slot;  ///< The line of the workspace that holds the batch's first line.

  [[nodiscard]] Piece within(Piece piece, bool is_transposed) const {
    const int skipped = std::max(0, first_line - piece.first_line);
    piece.offset += is_transposed ? skipped : skipped * piece.stride;
    piece.first_line += skipped;
    piece.lines = std::min(piece.lines - skipped, first_line + count - piece.first_line);
    return piece;
  }

  void gather(const std::vector<Piece>& pieces, const auto& tiles) const {
    auto next = pieces.begin();
    for (int adds = 0; adds == 0 || next != pieces.end(); adds = 1) {
      Pieces some = {};
      std::array<decltype(device.memory(workspace)), PIECES_PER_LAUNCH> from = {};
      for (int taken = 0; next != pieces.end() && taken < PIECES_PER_LAUNCH; ++next) {
        if (within(*next, false).lines <= 0) continue;
        some.at[taken] = *next;
        from[taken++] = device.memory(tiles[next->tile]);
      }
      if (adds != 0 && some.at[0].lines == 0) return;
      device.launch(kernels::gather_lines, ceil_div(length, 1024), count, some, from[0], from[1], from[2], from[3],
                    from[4], from[5], adds, first_line, slot, length, workspace);
    }
  }

  void store(std::span<const Piece> pieces, bool is_transposed, const auto& tiles) const {
    for (const Piece& whole : pieces) {
      const Piece piece = within(whole, is_transposed);
      if (piece.lines <= 0) continue;
      const auto launch = [&](auto kernel, int across, int down) {
        device.launch(kernel, ceil_div(piece.length, across), ceil_div(piece.lines, down), piece, first_line - slot,
                      length, workspace, tiles[piece.tile]);
      };
      is_transposed ? launch(kernels::store_transposed, 32, 32) : launch(kernels::store_lines, 1024, 1);
    }
  }
};

template <class Device, class Workspace>
Batch<Device, Workspace> batch_of(const Device& device, const Workspace& workspace, int length, int first_line,
                                  int count, int slot = 0) {
  return {device, workspace, length, first_line, count, slot};
}

/// Calls `visit(first, count)` for equal batches of at most `most` lines.
template <class Visit>
void for_each_batch(int first_line, int lines, Index most, Visit visit) {
  if (lines == 0) return;
  const int step = narrow(ceil_div(lines, ceil_div(lines, most)));
  for (int done = 0; done < lines; done += step) visit(first_line + done, std::min(step, lines - done));
}

template <class T, class V>
void Sort<T, V>::launch(const auto& device, const Args& a, auto uvw, auto per_metre, auto weights, auto places,
                        auto positions, auto starts) {
  const int samples = narrow(a.samples());
  clear_bytes(device, starts, starts.shape.nx * Index{sizeof(int)});
  device.launch(kernels::count_buckets, teams_for(samples), 1, a.geometry, a.first_plane, samples, narrow(a.channels),
                uvw, per_metre, weights, is_double<V>, places, starts);
  scan_counters(device, starts, a.buckets());
  device.launch(kernels::place_samples, teams_for(samples), 1, a.geometry, a.first_plane, samples, narrow(a.channels),
                uvw, per_metre, starts, places, positions);
}

template <class T, class V>
void ToBuckets<T, V>::launch(const auto& device, const Args& a, auto uvw, auto per_metre, auto weights, auto places,
                             auto visibilities, auto values) {
  device.launch(kernels::to_buckets, teams_for(a.samples()), 1, a.geometry, narrow(a.samples()), narrow(a.channels),
                uvw, per_metre, weights, is_double<V>, places, visibilities, values);
}

template <class T, class V>
void FromBuckets<T, V>::launch(const auto& device, const Args& a, auto uvw, auto per_metre, auto weights, auto places,
                               auto values, auto visibilities) {
  device.launch(kernels::from_buckets, teams_for(a.samples()), 1, a.geometry, narrow(a.samples()), narrow(a.channels),
                uvw, per_metre, weights, is_double<V>, places, values, visibilities);
}

template <class T>
void SubtractModel<T>::launch(const auto& device, Args samples, auto values, auto weights, auto predicted) {
  device.launch(kernels::subtract_model, teams_for(samples), 1, narrow(samples), values, weights, predicted);
}

template <class T, class E>
void Route<T, E>::launch(const auto& device, const Args& a, auto moves, const auto& sources, auto target) {
  constexpr int words = sizeof(E) / sizeof(T);  // NOLINT(bugprone-sizeof-expression)
  if (a.clears) clear_bytes(device, target, target.shape.size() * Index{sizeof(E)});
  for (std::size_t s = 0; s < sources.size(); ++s) {
    const int first = s == 0 ? 0 : a.ends[s - 1];
    device.launch(kernels::route, a.ends[s] - first, 1, moves, first, words, a.adds ? 1 : 0, sources[s], target);
  }
}

template <class T>
void Grid<T>::launch(const auto& device, const Args& a, auto taps, auto segments, auto positions, auto values,
                     auto patch, auto workspace) {
  clear_bytes(device, patch, a.cells() * Index{sizeof(Complex)});
  for_each_cube(device, a, segments, positions, workspace, [&](const Sweep& sweep) {
    device.launch(kernels::grid, ceil_div(a.samples, GRID_RUN), 1, sweep, taps, segments, positions, values, workspace,
                  patch);
    if (is_double<T> != 0) return;
    device.launch(kernels::merge_anchors, ceil_div(a.samples, ANCHOR_STEP), 1, sweep, segments, positions, workspace,
                  patch);
  });
}

template <class T>
void Degrid<T>::launch(const auto& device, const Args& a, auto taps, auto segments, auto positions, auto patch,
                       auto values, auto workspace) {
  for_each_cube(device, a, segments, positions, workspace, [&](const Sweep& sweep) {
    device.launch(kernels::degrid, ceil_div(a.samples, GRID_RUN), 1, sweep, taps, segments, positions, patch, workspace,
                  values);
  });
}

template <class T>
void Project<T>::launch(const auto& device, const Args& a, auto projectors, auto table, auto segments, auto positions,
                        auto values, auto patch, auto workspace) {
  clear_bytes(device, patch, a.cells() * Index{sizeof(Complex)});
  order_by_cell(device, a, segments, positions, workspace);
  device.launch(kernels::project, ceil_div(a.samples, PROJECT_RUN), 1, projecting(a, segments.shape.nx), projectors,
                table, segments, positions, values, workspace, patch);
}

template <class T>
void Deproject<T>::launch(const auto& device, const Args& a, auto projectors, auto table, auto segments, auto positions,
                          auto patch, auto values, auto /*workspace*/) {
  device.launch(kernels::deproject, teams_for(8 * a.samples), 1, projecting(a, segments.shape.nx), projectors, table,
                segments, positions, patch, values);
}

template <class T>
void TransformRows<T>::launch(const auto& device, const Args& a, const auto& from, const auto& to, auto workspace) {
  for_each_batch(a.first_line, a.lines, a.fft.capacity, [&](int first, int count) {
    const auto batch = batch_of(device, workspace, narrow(a.fft.length), first, count);
    batch.gather(a.from, from);
    fft::transform<T>(device.worker, a.fft, count, workspace);
    batch.store(a.to, a.fft.sign == fft::Sign::minus, to);
  });
}

template <class T>
void StackPlanes<T>::launch(const auto& device, const Args& a, const auto& from, auto band, auto workspace) {
  const int planes = narrow(std::ssize(a.planes));
  for_each_batch(a.first_line, a.lines, a.fft.capacity / planes, [&](int first, int count) {
    for (int p = 0; p < planes; ++p) {
      batch_of(device, workspace, a.geometry.rows, first, count, p * count).gather(a.planes[p], from);
    }
    fft::transform<T>(device.worker, a.fft, Index{planes} * count, workspace);
    device.launch(kernels::stack_lines, teams_for(a.geometry.nx), count, a.geometry, a.first_plane, planes, first,
                  count, first - a.first_line, a.starts ? 1 : 0, workspace, band);
  });
}

template <class T>
void UnstackPlanes<T>::launch(const auto& device, const Args& a, auto band, const auto& to, auto workspace) {
  const int planes = narrow(std::ssize(a.planes));
  for_each_batch(a.first_line, a.lines, a.fft.capacity / planes, [&](int first, int count) {
    device.launch(kernels::unstack_lines, teams_for(a.geometry.rows), count, a.geometry, a.first_plane, planes, first,
                  count, first - a.first_line, band, workspace);
    fft::transform<T>(device.worker, a.fft, Index{planes} * count, workspace);
    for (int p = 0; p < planes; ++p) {
      batch_of(device, workspace, a.geometry.rows, first, count, p * count).store(a.planes[p], true, to);
    }
  });
}

template <class From, class To>
void Correct<From, To>::launch(const auto& device, const Args& a, auto from, auto to) {
  const int pixels = a.lines * a.geometry.nx;
  device.launch(kernels::correct, teams_for(pixels), 1, a.geometry, a.correction, a.first_line, pixels, a.scale, from,
                is_double<From>, to, is_double<To>);
}

}  // namespace startile::radio::detail
