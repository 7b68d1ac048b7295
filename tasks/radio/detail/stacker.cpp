#include <startile/codelets/radio/projection.hpp>
#include <startile/tasks/radio/detail/stacker.hpp>

namespace startile::radio::detail {

namespace {

/// A half-transformed plane's rows start on cache lines.
int padded(Index length) { return narrow(round_up(length, 8)); }

/// Where cell or pixel `at`, of `count` that are centred on the origin, lies in a transform's line.
int in_line(Index at, int count, int length) { return narrow(wrap(at - count / 2, length)); }

}  // namespace

template <class T>
Stacker<T>::Stacker(Graph& graph, const Plan& plan, const KernelTable<T>& table, const Directory& directory,
                    const SortedChunks<T>& chunks)
    : graph_(graph),
      plan_(plan),
      g_(plan.geometry),
      directory_(directory),
      chunks_(chunks),
      exchange_(graph, plan),
      table_(table),
      taps_(graph.copy_of<T>(std::vector<T>(plan.taps.begin(), plan.taps.end()))) {}

template <class T>
void Stacker<T>::Pieces::add(const Tile<Complex>& tile, Piece piece) {
  piece.tile = narrow(std::ssize(tiles));
  tiles.push_back(tile);
  pieces.push_back(piece);
}

/// The sites take turns, so that none waits for samples while another submits all of its own tasks.
template <class T>
auto Stacker<T>::tasks_of(const std::vector<const Strip*>& strips) -> std::vector<PatchTask> {
  std::map<int, std::vector<PatchTask>> by_site;
  for (const Strip* strip : strips) {
    for (std::size_t patch = 0; patch < strip->patches.size(); ++patch) {
      for (const GriddingTask& task : strip->patches[patch].tasks)
        by_site[strip->site].push_back({strip, patch, &task});
    }
  }
  std::multimap<double, PatchTask> by_progress;
  for (const auto& [site, own] : by_site) {
    for (std::size_t j = 0; j < own.size(); ++j)
      by_progress.emplace(static_cast<double>(j) / static_cast<double>(own.size()), own[j]);
  }
  std::vector<PatchTask> tasks;
  tasks.reserve(by_progress.size());
  for (const auto& entry : by_progress) tasks.push_back(entry.second);
  return tasks;
}

template <class T>
std::vector<const Strip*> Stacker<T>::resident_strips(const Round& round) {
  std::vector<const Strip*> strips;
  for (const Window& window : round) {
    for (const Strip& strip : window.strips) {
      if (!window.streams) strips.push_back(&strip);
    }
  }
  return strips;
}

/// Empty planes are left out.
template <class T>
auto Stacker<T>::groups_of(const Window& window) -> std::vector<Planes> {
  std::vector<Planes> groups;
  for (int p = 0; p < window.planes; ++p) {
    const auto is_on_it = [&](const Strip& strip) { return strip.occupied[p].size() > 0; };
    if (std::none_of(window.strips.begin(), window.strips.end(), is_on_it)) continue;
    const int plane = window.first_plane + p;
    if (groups.empty() || groups.back().first + groups.back().count != plane ||
        groups.back().count == window.together) {
      groups.push_back({plane, 0});
    }
    ++groups.back().count;
  }
  return groups;
}

template <class T>
fft::Lines Stacker<T>::lines_for(const Site& site, int length, fft::Sign sign) const {
  return {length, site.fft_lines, sign, plan_.worth_tuning};
}

template <class T>
Tile<std::complex<T>> Stacker<T>::workspace_for(const Site& site, int length) {
  return graph_.tile<Complex>({site.fft_lines * length});
}

template <class T>
auto Stacker<T>::rows_in(const std::vector<Cells>& cells, const Box& occupied, int plane) const -> Pieces {
  Pieces rows;
  for (const auto& [e, tile] : cells) {
    const Index column = std::max<Index>(e.column, occupied.x);
    const Index row = std::max<Index>(e.row, occupied.y);
    const Index columns = std::min<Index>(e.column + e.columns, occupied.x + occupied.nx) - column;
    const Index lines = std::min<Index>(e.row + e.rows, occupied.y + occupied.ny) - row;
    if (plane < e.plane || plane >= e.plane + e.planes || columns <= 0 || lines <= 0) continue;
    const Index offset = (Index{plane - e.plane} * e.rows + row - e.row) * e.columns + column - e.column;
    rows.add(tile, {0, narrow(offset), e.columns, narrow(row), narrow(lines), in_line(column, g_.columns, g_.columns),
                    narrow(columns)});
  }
  return rows;
}

/// Returns the tile on the rank of site `to`, and nothing elsewhere.
template <class T>
Tile<std::complex<T>> Stacker<T>::carry(const Tile<Complex>& tile, Index size, int from, int to) {
  if (plan_.sites[from].rank == plan_.sites[to].rank) return tile;
  const Channel link = graph_.channel(1);
  if (is_here(from)) graph_.send(tile, plan_.sites[to].rank, link, 0);
  if (!is_here(to)) return {};
  Tile<Complex> arrived = graph_.tile_on<Complex>(0, {size});
  graph_.receive(arrived, plan_.sites[from].rank, link, 0);
  return arrived;
}

template <class T>
template <class Stacking, class Projecting>
void Stacker<T>::submit_gridding(const PatchTask& each, const std::vector<Directory::Span>& spans, const Extent& extent,
                                 const Tile<const Located<T>>& positions, const Tile<const Complex>& from,
                                 const Tile<Complex>& to) {
  const Site& site = plan_.sites[each.strip->site];
  const bool is_in_place = exchange_.is_in_place(spans, site);
  std::vector<Segment> segments;
  int first = 0;
  for (const Slice& slice : each.task->slices) {
    segments.push_back({first, is_in_place ? narrow(spans[segments.size()].from) : first,
                        (slice.tile % g_.tiles_across) << g_.tile_bits, (slice.tile / g_.tiles_across) << g_.tile_bits,
                        slice.plane, 0, 0});
    first += narrow(slice.count);
  }
  segments.push_back({first, 0, 0, 0, 0, 0, 0});
  const GridArgs args{g_, extent, first, assign_bins(g_, segments), site.is_device};
  const Tile<Segment> listed = graph_.copy_of<Segment>(segments);
  const Tile<int> workspace = graph_.tile<int>({args.workspace()});
  const Placement on{site.kernel_group};
  if (is_projected(g_)) {
    graph_.submit<Projecting>(on, args, table_.kernels, table_.taps, listed, positions, from, to, workspace);
  } else {
    graph_.submit<Stacking>(on, args, taps_, listed, positions, from, to, workspace);
  }
}

template <class T>
void Stacker<T>::grid(const std::vector<const Strip*>& strips, const std::vector<Tile<Complex>>& values) {
  for (const PatchTask& each : tasks_of(strips)) {
    const Site& site = plan_.sites[each.strip->site];
    const std::vector<Directory::Span> spans = directory_.spans(*each.task);
    const Tile<const Located<T>> positions = exchange_.fetch(spans, site, chunks_.positions);
    const Tile<const Complex> own_values = exchange_.fetch(spans, site, values);
    if (!is_here(each.strip->site)) continue;
    const Extent& e = each.task->extent;
    const Tile<Complex> sum = graph_.tile_on<Complex>(site.group, {cells_in(e)});
    submit_gridding<Grid<T>, Project<T>>(each, spans, e, positions, own_values, sum);
    cells_[each.strip].push_back({e, sum});
  }
}

template <class T>
void Stacker<T>::rows_to_image(const Window& window, const Strip& strip, int plane, std::map<int, Pieces>& halves) {
  const Box& rows = strip.occupied[plane - window.first_plane];
  if (rows.size() == 0) return;
  const Site& site = plan_.sites[strip.site];
  const int stride = padded(rows.ny);
  Pieces to;
  for (const int s : window.sites) {
    const Site& other = plan_.sites[s];
    const Shape shape{Index{stride} * other.lines};
    to.add(is_here(strip.site) ? graph_.tile_on<Complex>(site.group, shape) : Tile<Complex>(),
           {0, 0, stride, narrow(rows.y), narrow(rows.ny), in_line(other.first_line, g_.ny, g_.columns), other.lines});
  }
  if (is_here(strip.site)) {
    const Pieces from = rows_in(cells_[&strip], rows, plane);
    graph_.submit<TransformRows<T>>(
        Placement{site.group},
        {lines_for(site, g_.columns, fft::Sign::minus), narrow(rows.y), narrow(rows.ny), from.pieces, to.pieces},
        from.tiles, to.tiles, workspace_for(site, g_.columns));
  }
  for (std::size_t k = 0; k < window.sites.size(); ++k) {
    const int s = window.sites[k];
    const Site& other = plan_.sites[s];
    const Tile<Complex> half = carry(std::exchange(to.tiles[k], {}), Index{stride} * other.lines, strip.site, s);
    if (!is_here(s)) continue;
    halves[s].add(half,
                  {0, 0, stride, other.first_line, other.lines, in_line(rows.y, g_.rows, g_.rows), narrow(rows.ny)});
  }
}

template <class T>
void Stacker<T>::stack(const Window& window, Planes planes, const std::vector<Tile<Complex>>& values, Canvas& canvas) {
  std::map<int, Pieces> halves;
  std::map<int, std::vector<std::vector<Piece>>> by_plane;
  for (int plane = planes.first; plane < planes.first + planes.count; ++plane) {
    for (const Strip& strip : window.strips) {
      if (window.streams) grid({&strip}, values);
      rows_to_image(window, strip, plane, halves);
      if (window.streams) cells_.erase(&strip);
    }
    for (auto& [site, own] : halves) by_plane[site].push_back(std::exchange(own.pieces, {}));
  }
  for (const int s : window.sites) {
    const Site& site = plan_.sites[s];
    for (Canvas::Band& band : canvas.bands_of(s)) {
      if (!is_here(s)) continue;
      const BandArgs args{g_,
                          lines_for(site, g_.rows, fft::Sign::minus),
                          narrow(band.box.y),
                          narrow(band.box.ny),
                          planes.first,
                          by_plane[s],
                          canvas.start(s, band)};
      graph_.submit<StackPlanes<T>>(Placement{site.group}, args, halves[s].tiles, band.tile,
                                    workspace_for(site, g_.rows));
    }
  }
}

template <class T>
void Stacker<T>::image(const std::vector<Round>& rounds, const std::vector<Tile<Complex>>& values, Canvas& canvas) {
  for (const Round& round : rounds) {
    grid(resident_strips(round), values);
    for (const Window& window : round) {
      for (const Planes planes : groups_of(window)) stack(window, planes, values, canvas);
    }
    cells_.clear();
  }
}

template <class T>
void Stacker<T>::add_returned() {
  exchange_.add_returned([&](int chunk, Routing<T, Complex>& routing) {
    const bool is_new = !predicted_[chunk];
    if (is_new) predicted_[chunk] = graph_.tile_on<Complex>(chunks_.groups[chunk], chunks_.positions[chunk].shape());
    routing.submit(graph_, chunks_.groups[chunk], predicted_[chunk], true, is_new);
  });
}

template <class T>
void Stacker<T>::degrid(const std::vector<const Strip*>& strips) {
  const auto most_waiting = static_cast<double>(plan_.ranks[plan_.own_rank(graph_)].pass_bytes) / plan_.sample_bytes;
  for (const PatchTask& each : tasks_of(strips)) {
    const Site& site = plan_.sites[each.strip->site];
    const std::vector<Directory::Span> spans = directory_.spans(*each.task);
    const Tile<const Located<T>> positions = exchange_.fetch(spans, site, chunks_.positions);
    Tile<Complex> values;
    if (is_here(each.strip->site)) {
      const Cells& patch = cells_[each.strip][each.patch];
      values = graph_.tile_on<Complex>(site.group, {each.task->samples});
      submit_gridding<Degrid<T>, Deproject<T>>(each, spans, patch.extent, positions, patch.tile, values);
    }
    exchange_.give_back(spans, site, values);
    if (static_cast<double>(exchange_.waiting()) > most_waiting) add_returned();
  }
  for (const Strip* strip : strips) cells_.erase(strip);
}

template <class T>
void Stacker<T>::unstack_band(const Window& window, Planes planes, int s, const Canvas::Band& band,
                              std::vector<std::map<int, Pieces>>& halves) {
  struct Half {
    int plane;
    int site;
    Piece piece;
  };
  const Site& site = plan_.sites[s];
  const int stride = padded(band.box.ny);
  BandArgs args{g_, lines_for(site, g_.rows, fft::Sign::plus), narrow(band.box.y), narrow(band.box.ny), planes.first};
  Pieces to;
  std::vector<Half> made;
  for (int p = 0; p < planes.count; ++p) {
    std::map<int, std::pair<int, int>> wanted;  // Each site's strips are in order.
    for (const Strip& strip : window.strips) {
      const Box& rows = strip.occupied[planes.first + p - window.first_plane];
      if (rows.size() > 0)
        wanted.try_emplace(strip.site, narrow(rows.y), 0).first->second.second = narrow(rows.y + rows.ny);
    }
    for (const auto& [other, rows] : wanted) {
      const int count = rows.second - rows.first;
      to.add(is_here(s) ? graph_.tile_on<Complex>(site.group, {Index{stride} * count}) : Tile<Complex>(),
             {0, 0, stride, args.first_line, args.lines, in_line(rows.first, g_.rows, g_.rows), count});
      made.push_back({p, other, {0, 0, stride, rows.first, count, in_line(band.box.y, g_.ny, g_.columns), args.lines}});
    }
    args.planes.push_back(std::exchange(to.pieces, {}));
  }
  if (is_here(s))
    graph_.submit<UnstackPlanes<T>>(Placement{site.group}, args, band.tile, to.tiles, workspace_for(site, g_.rows));
  for (std::size_t k = 0; k < made.size(); ++k) {
    const Tile<Complex> half =
        carry(std::exchange(to.tiles[k], {}), Index{stride} * made[k].piece.lines, s, made[k].site);
    if (is_here(made[k].site)) halves[made[k].plane][made[k].site].add(half, made[k].piece);
  }
}

template <class T>
void Stacker<T>::unstack(const Window& window, Planes planes, Canvas& canvas) {
  std::vector<std::map<int, Pieces>> halves(planes.count);
  for (std::size_t turn = 0, taken = 1; taken > 0; ++turn) {
    taken = 0;
    for (const int s : window.sites) {
      if (turn < canvas.bands_of(s).size()) unstack_band(window, planes, s, canvas.bands_of(s)[turn], halves), ++taken;
    }
  }
  for (int p = 0; p < planes.count; ++p) {
    for (const Strip& strip : window.strips) {
      const Site& site = plan_.sites[strip.site];
      const Box& rows = strip.occupied[planes.first + p - window.first_plane];
      if (is_here(strip.site) && rows.size() > 0) {
        std::vector<Cells>& cells = cells_[&strip];
        for (std::size_t k = cells.size(); k < strip.patches.size(); ++k) {
          const Extent& e = strip.patches[k].extent;
          cells.push_back({e, graph_.tile_on<Complex>(site.group, {cells_in(e)})});
        }
        const Pieces& from = halves[p][strip.site];
        const Pieces to = rows_in(cells, rows, planes.first + p);
        graph_.submit<TransformRows<T>>(
            Placement{site.group},
            {lines_for(site, g_.columns, fft::Sign::plus), narrow(rows.y), narrow(rows.ny), from.pieces, to.pieces},
            from.tiles, to.tiles, workspace_for(site, g_.columns));
      }
      if (window.streams) degrid({&strip});
    }
    halves[p].clear();
  }
}

template <class T>
auto Stacker<T>::predict(const std::vector<Round>& rounds, Canvas& canvas, const std::function<void(int)>& load)
    -> std::vector<Tile<Complex>> {
  predicted_.resize(chunks_.positions.size());
  for (const Round& round : rounds) {
    for (const Window& window : round) {
      for (const int site : window.sites) load(site);
      for (const Planes planes : groups_of(window)) unstack(window, planes, canvas);
    }
    degrid(resident_strips(round));
  }
  add_returned();
  for (Tile<Complex>& values : predicted_) {
    if (!values) values = graph_.tile<Complex>({0});  // None of its samples is used.
  }
  return std::exchange(predicted_, {});
}

template class Stacker<float>;
template class Stacker<double>;

}  // namespace startile::radio::detail
