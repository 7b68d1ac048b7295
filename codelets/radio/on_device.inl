// The radio codelets on an accelerator: which kernels they start, with what. The including file defines `Device`, the
// views `DeviceIn` to `DeviceScratch`, and `teams<T>(device)`.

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
ST_KERNEL_NAME(copy_masked, 256, 4);
ST_KERNEL_NAME(count_levels, 256, 4);
ST_KERNEL_NAME(shortlist, 256, 4);
ST_KERNEL_NAME(find_components, 256, 1);
ST_KERNEL_NAME(subtract_sources, 256, 4);
}  // namespace kernels

namespace {

Index teams_for(Index threads) { return ceil_div(threads, 256); }
template <class T>
constexpr int is_double = sizeof(T) == 8 ? 1 : 0;

/// A tile's memory comes in multiples of 64 bytes, so it may be cleared to the next multiple of 16.
template <class Teams, class View>
void clear_bytes(const Teams& on, const View& tile, Index bytes) {
  on.launch(kernels::clear, ceil_div(bytes, Index{16} * 1024), 1, on.memory(tile), narrow(ceil_div(bytes, 16)));
}

template <class Teams, class View>
void scan_counters(const Teams& on, const View& counters, Index count) {
  const int blocks = narrow(padded_counters(count) / SCAN_BLOCK);
  on.launch(kernels::sum_blocks, blocks, 1, on.memory(counters), blocks);
  on.launch(kernels::scan_sums, 1, 1, on.memory(counters), blocks);
  on.launch(kernels::scan_blocks, blocks, 1, on.memory(counters), blocks);
}

template <class T>
void order_by_cell(const Device& device, const GridArgs& a, const DeviceIn<Segment>& segments,
                   const DeviceIn<Located<T>>& positions, const DeviceScratch<int>& workspace) {
  if (a.samples == 0) return;
  const auto on = teams<T>(device);
  const Geometry& g = a.geometry;
  const GridWorkspace at(a);
  const int samples = narrow(a.samples);
  const int segment_count = narrow(segments.shape.nx - 1);
  clear_bytes(on, workspace, at.tickets * Index{sizeof(int)});
  on.launch(kernels::count_cells, ceil_div(samples, 1024), 1, g.tile_bits, samples, segment_count, on.memory(segments),
            on.memory(positions), on.memory(workspace), narrow(at.tickets));
  scan_counters(on, workspace, a.bins);
  on.launch(kernels::place_cells, teams_for(samples), 1, samples, on.memory(workspace), narrow(at.tickets),
            narrow(at.order));
}

/// Orders the samples by cell, and calls `launch(Sweep)` for each cube of taps.
template <class T, class Launch>
void sweep_cubes(const Device& device, const GridArgs& a, const DeviceIn<Segment>& segments,
                 const DeviceIn<Located<T>>& positions, const DeviceScratch<int>& workspace, Launch launch) {
  order_by_cell<T>(device, a, segments, positions, workspace);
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
template <class T>
struct Batch {
  using Complex = std::complex<T>;
  const Device& device;
  const DeviceScratch<Complex>& workspace;
  int length;
  int first_line;
  int count;
  int slot = 0;  ///< The place of the first in the workspace.

  [[nodiscard]] Piece within(Piece piece, bool is_transposed) const {
    const int skipped = std::max(0, first_line - piece.first_line);
    piece.offset += is_transposed ? skipped : skipped * piece.stride;
    piece.first_line += skipped;
    piece.lines = std::min(piece.lines - skipped, first_line + count - piece.first_line);
    return piece;
  }

  void gather(const std::vector<Piece>& pieces, const Many<DeviceIn<Complex>>& tiles) const {
    const auto on = teams<T>(device);
    auto next = pieces.begin();
    for (int adds = 0; adds == 0 || next != pieces.end(); adds = 1) {
      Pieces some = {};
      std::array<decltype(on.memory(workspace)), PIECES_PER_LAUNCH> from = {};
      for (int taken = 0; next != pieces.end() && taken < PIECES_PER_LAUNCH; ++next) {
        if (within(*next, false).lines <= 0) continue;
        some.at[taken] = *next;
        from[taken++] = on.memory(tiles[next->tile]);
      }
      if (adds != 0 && some.at[0].lines == 0) return;
      on.launch(kernels::gather_lines, ceil_div(length, 1024), count, some, from[0], from[1], from[2], from[3], from[4],
                from[5], adds, first_line, slot, length, on.memory(workspace));
    }
  }

  void store(const std::vector<Piece>& pieces, bool is_transposed, const Many<DevicePart<Complex>>& tiles) const {
    const auto on = teams<T>(device);
    for (const Piece& whole : pieces) {
      const Piece piece = within(whole, is_transposed);
      if (piece.lines <= 0) continue;
      const auto launch = [&](auto kernel, int across, int down) {
        on.launch(kernel, ceil_div(piece.length, across), ceil_div(piece.lines, down), piece, first_line - slot, length,
                  on.memory(workspace), on.memory(tiles[piece.tile]));
      };
      is_transposed ? launch(kernels::store_transposed, 32, 32) : launch(kernels::store_lines, 1024, 1);
    }
  }
};

/// Calls `visit(first, count)` for equal batches of at most `most` lines.
template <class Visit>
void for_each_batch(int first_line, int lines, Index most, Visit visit) {
  if (lines == 0) return;
  const int step = narrow(ceil_div(lines, ceil_div(lines, most)));
  for (int done = 0; done < lines; done += step) visit(first_line + done, std::min(step, lines - done));
}

}  // namespace

template <class T, class V>
void Sort<T, V>::run(Device device, const Args& a, DeviceIn<double> uvw, DeviceIn<double> per_metre,
                     DeviceIn<V> weights, DeviceOut<int> places, DeviceOut<Located<T>> positions,
                     DeviceOut<int> starts) {
  const auto on = teams<T>(device);
  const int samples = narrow(a.samples());
  clear_bytes(on, starts, starts.shape.nx * Index{sizeof(int)});
  on.launch(kernels::count_buckets, teams_for(samples), 1, a.geometry, a.first_plane, samples, narrow(a.channels),
            on.memory(uvw), on.memory(per_metre), on.memory(weights), is_double<V>, on.memory(places),
            on.memory(starts));
  scan_counters(on, starts, a.buckets());
  on.launch(kernels::place_samples, teams_for(samples), 1, a.geometry, a.first_plane, samples, narrow(a.channels),
            on.memory(uvw), on.memory(per_metre), on.memory(starts), on.memory(places), on.memory(positions));
}

template <class T, class V>
void ToBuckets<T, V>::run(Device device, const Args& a, DeviceIn<double> uvw, DeviceIn<double> per_metre,
                          DeviceIn<V> weights, DeviceIn<int> places, DeviceIn<std::complex<V>> visibilities,
                          DeviceOut<std::complex<T>> values) {
  const auto on = teams<T>(device);
  on.launch(kernels::to_buckets, teams_for(a.samples()), 1, a.geometry, narrow(a.samples()), narrow(a.channels),
            on.memory(uvw), on.memory(per_metre), on.memory(weights), is_double<V>, on.memory(places),
            on.memory(visibilities), on.memory(values));
}

template <class T, class V>
void FromBuckets<T, V>::run(Device device, const Args& a, DeviceIn<double> uvw, DeviceIn<double> per_metre,
                            DeviceIn<V> weights, DeviceIn<int> places, DeviceIn<std::complex<T>> values,
                            DeviceOut<std::complex<V>> visibilities) {
  const auto on = teams<T>(device);
  on.launch(kernels::from_buckets, teams_for(a.samples()), 1, a.geometry, narrow(a.samples()), narrow(a.channels),
            on.memory(uvw), on.memory(per_metre), on.memory(weights), is_double<V>, on.memory(places),
            on.memory(values), on.memory(visibilities));
}

template <class T>
void SubtractModel<T>::run(Device device, Args samples, DeviceIn<Complex> values, DeviceIn<Complex> weights,
                           DeviceInOut<Complex> predicted) {
  const auto on = teams<T>(device);
  on.launch(kernels::subtract_model, teams_for(samples), 1, narrow(samples), on.memory(values), on.memory(weights),
            on.memory(predicted));
}

template <class T, class E>
void Route<T, E>::run(Device device, const Args& a, DeviceIn<Move> moves, const Many<DeviceIn<E>>& sources,
                      DevicePart<E> target) {
  const auto on = teams<T>(device);
  constexpr int words = sizeof(E) / sizeof(T);  // NOLINT(bugprone-sizeof-expression)
  if (a.clears) clear_bytes(on, target, target.shape.size() * Index{sizeof(E)});
  for (std::size_t s = 0; s < sources.size(); ++s) {
    const int first = s == 0 ? 0 : a.ends[s - 1];
    on.launch(kernels::route, a.ends[s] - first, 1, on.memory(moves), first, words, a.adds ? 1 : 0,
              on.memory(sources[s]), on.memory(target));
  }
}

template <class T>
void Grid<T>::run(Device device, const Args& a, DeviceIn<T> taps, DeviceIn<Segment> segments,
                  DeviceIn<Located<T>> positions, DeviceIn<Complex> values, DeviceOut<Complex> patch,
                  DeviceScratch<int> workspace) {
  const auto on = teams<T>(device);
  clear_bytes(on, patch, a.cells() * Index{sizeof(Complex)});
  sweep_cubes<T>(device, a, segments, positions, workspace, [&](const Sweep& sweep) {
    on.launch(kernels::grid, ceil_div(a.samples, GRID_RUN), 1, sweep, on.memory(taps), on.memory(segments),
              on.memory(positions), on.memory(values), on.memory(workspace), on.memory(patch));
    if (is_double<T> != 0) return;
    on.launch(kernels::merge_anchors, ceil_div(a.samples, ANCHOR_STEP), 1, sweep, on.memory(segments),
              on.memory(positions), on.memory(workspace), on.memory(patch));
  });
}

template <class T>
void Degrid<T>::run(Device device, const Args& a, DeviceIn<T> taps, DeviceIn<Segment> segments,
                    DeviceIn<Located<T>> positions, DeviceIn<Complex> patch, DeviceOut<Complex> values,
                    DeviceScratch<int> workspace) {
  const auto on = teams<T>(device);
  sweep_cubes<T>(device, a, segments, positions, workspace, [&](const Sweep& sweep) {
    on.launch(kernels::degrid, ceil_div(a.samples, GRID_RUN), 1, sweep, on.memory(taps), on.memory(segments),
              on.memory(positions), on.memory(patch), on.memory(workspace), on.memory(values));
  });
}

template <class T>
void Project<T>::run(Device device, const Args& a, DeviceIn<Projector> projectors, DeviceIn<Complex> table,
                     DeviceIn<Segment> segments, DeviceIn<Located<T>> positions, DeviceIn<Complex> values,
                     DeviceOut<Complex> patch, DeviceScratch<int> workspace) {
  const auto on = teams<T>(device);
  clear_bytes(on, patch, a.cells() * Index{sizeof(Complex)});
  order_by_cell<T>(device, a, segments, positions, workspace);
  on.launch(kernels::project, ceil_div(a.samples, PROJECT_RUN), 1, projecting(a, segments.shape.nx),
            on.memory(projectors), on.memory(table), on.memory(segments), on.memory(positions), on.memory(values),
            on.memory(workspace), on.memory(patch));
}

template <class T>
void Deproject<T>::run(Device device, const Args& a, DeviceIn<Projector> projectors, DeviceIn<Complex> table,
                       DeviceIn<Segment> segments, DeviceIn<Located<T>> positions, DeviceIn<Complex> patch,
                       DeviceOut<Complex> values, DeviceScratch<int>) {
  const auto on = teams<T>(device);
  on.launch(kernels::deproject, teams_for(8 * a.samples), 1, projecting(a, segments.shape.nx), on.memory(projectors),
            on.memory(table), on.memory(segments), on.memory(positions), on.memory(patch), on.memory(values));
}

template <class T>
void TransformRows<T>::run(Device device, const Args& a, const Many<DeviceIn<Complex>>& from,
                           const Many<DevicePart<Complex>>& to, DeviceScratch<Complex> workspace) {
  for_each_batch(a.first_line, a.lines, a.fft.capacity, [&](int first, int count) {
    const Batch<T> batch{device, workspace, narrow(a.fft.length), first, count};
    batch.gather(a.from, from);
    fft::transform<T>(device, a.fft, count, workspace);
    batch.store(a.to, a.fft.sign == fft::Sign::minus, to);
  });
}

template <class T>
void StackPlanes<T>::run(Device device, const Args& a, const Many<DeviceIn<Complex>>& from, DevicePart<double> band,
                         DeviceScratch<Complex> workspace) {
  const auto on = teams<T>(device);
  const int planes = narrow(std::ssize(a.planes));
  for_each_batch(a.first_line, a.lines, a.fft.capacity / planes, [&](int first, int count) {
    for (int p = 0; p < planes; ++p) {
      Batch<T>{device, workspace, a.geometry.rows, first, count, p * count}.gather(a.planes[p], from);
    }
    fft::transform<T>(device, a.fft, Index{planes} * count, workspace);
    on.launch(kernels::stack_lines, teams_for(a.geometry.nx), count, a.geometry, a.first_plane, planes, first, count,
              first - a.first_line, a.starts ? 1 : 0, on.memory(workspace), on.memory(band));
  });
}

template <class T>
void UnstackPlanes<T>::run(Device device, const Args& a, DeviceIn<double> band, const Many<DevicePart<Complex>>& to,
                           DeviceScratch<Complex> workspace) {
  const auto on = teams<T>(device);
  const int planes = narrow(std::ssize(a.planes));
  for_each_batch(a.first_line, a.lines, a.fft.capacity / planes, [&](int first, int count) {
    on.launch(kernels::unstack_lines, teams_for(a.geometry.rows), count, a.geometry, a.first_plane, planes, first,
              count, first - a.first_line, on.memory(band), on.memory(workspace));
    fft::transform<T>(device, a.fft, Index{planes} * count, workspace);
    for (int p = 0; p < planes; ++p) {
      Batch<T>{device, workspace, a.geometry.rows, first, count, p * count}.store(a.planes[p], true, to);
    }
  });
}

template <class From, class To>
void Correct<From, To>::run(Device device, const Args& a, DeviceIn<From> from, DeviceOut<To> to) {
  const auto on = teams<float>(device);
  const int pixels = a.lines * a.geometry.nx;
  on.launch(kernels::correct, teams_for(pixels), 1, a.geometry, a.correction, a.first_line, pixels, a.scale,
            on.memory(from), is_double<From>, on.memory(to), is_double<To>);
}

template <class V>
void CopyMasked<V>::run(Device device, const Args& a, DeviceIn<V> from, DeviceIn<char> mask, DevicePart<float> to) {
  const auto on = teams<float>(device);
  on.launch(kernels::copy_masked, teams_for(a.pixels), 1, a.pixels, a.offset, on.memory(from), is_double<V>,
            on.memory(mask), on.memory(to));
}

void CountLevels::run(Device device, const Args& a, DeviceIn<float> candidates, DeviceOut<int> counts) {
  const auto on = teams<float>(device);
  const int count = narrow(std::min<Index>(ceil_div(a.pixels, 8192), 1024));
  clear_bytes(on, counts, results * Index{sizeof(int)});
  on.launch(kernels::count_levels, count, 1, a.binning, a.pixels, count, on.memory(candidates), on.memory(counts));
}

void Shortlist::run(Device device, const Args& a, DeviceInOut<float> candidates, DeviceOut<Spot> list) {
  const auto on = teams<float>(device);
  clear_bytes(on, list, sizeof(Spot));
  on.launch(kernels::shortlist, teams_for(a.pixels), 1, a.pixels, a.first_pixel, a.listed_key, a.kept_key,
            narrow(list.shape.nx), on.memory(candidates), on.memory(list));
}

void FindComponents::run(Device device, const Args& a, DeviceIn<float> psf, const Many<DeviceIn<Spot>>& lists,
                         DevicePart<float> room, DeviceOut<Spot> result) {
  const auto on = teams<float>(device);
  on.launch(kernels::find_components, 1, 1, narrow(psf.shape.nx), narrow(psf.shape.ny), a.listed, a.most_steps, a.gain,
            a.least, on.memory(psf), on.memory(lists.at(0)), on.memory(room), on.memory(result));
}

void SubtractSources::run(Device device, const Args& a, DeviceIn<float> psf, DeviceIn<Spot> sources,
                          DeviceInOut<float> candidates) {
  const auto on = teams<float>(device);
  on.launch(kernels::subtract_sources, teams_for(a.rows.nx), a.rows.ny, narrow(psf.shape.nx), narrow(psf.shape.ny),
            narrow(a.rows.y), a.sources, on.memory(psf), on.memory(sources), on.memory(candidates));
}

template struct CopyMasked<float>;
template struct CopyMasked<double>;
ST_RADIO_SAMPLE_CODELETS;
ST_RADIO_GRIDDING_CODELETS;
ST_RADIO_PROJECTION_CODELETS;
ST_RADIO_PLANE_CODELETS;
