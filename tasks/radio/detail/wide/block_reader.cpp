#include <deque>
#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/wide/block_reader.hpp>

namespace startile::radio::detail {

namespace {

/// What a task needs of one member of a block.
struct Portion {
  Band band;
  Box box;  ///< In the block.
  std::shared_ptr<SharedTally> scan;
  std::shared_ptr<WeightGrid> grid;  ///< Null if the task leaves the grid alone.

  [[nodiscard]] In<double> part_of(const In<double>& per_metre) const { return per_metre.part({box.x, 0, box.nx, 1}); }
};

/// Returns the block's members, each with its grid if that `is_finished` or not as asked.
template <class V>
std::vector<Portion> portions_of(const Block<V>& block, const std::vector<std::shared_ptr<WeightGrid>>& grids,
                                 bool is_finished) {
  std::vector<Portion> portions;
  for (const Stretch::Member& member : block.stretch->members) {
    const std::shared_ptr<WeightGrid>& grid = grids[member.channel];
    portions.push_back({member.band, block.stretch->box_of(member, block.samples.shape.ny),
                        block.scans[portions.size()], grid && grid->is_finished == is_finished ? grid : nullptr});
  }
  return portions;
}

template <class V>
In<V> read_only(const View<V>& view) {
  return {view.data, view.shape, view.row_stride};
}

/// Makes the last of `weights` the largest of the others.
template <class V>
void merge_weights(const Many<Out<V>>& weights) {
  const Out<V>& used = weights.back();
  std::copy_n(weights[0].data, used.size(), used.data);
  for (std::size_t p = 1; p + 1 < weights.size(); ++p) {
    for (Index k = 0; k < used.size(); ++k) used.data[k] = std::max(used.data[k], weights[p].data[k]);
  }
}

/// Returns the largest u² + v² + w² of the samples that have a weight.
template <class V>
double longest_weighted(In<double> uvw, In<double> per_metre, In<V> weights) {
  const double highest = *std::max_element(per_metre.data, per_metre.data + per_metre.size());
  double longest = 0;
  for (Index row = 0; row < weights.shape.ny; ++row) {
    const double metres = Tally::squared_length(uvw.row(row));
    if (!(metres * highest * highest > longest)) continue;
    for (Index c = 0; c < weights.shape.nx; ++c) {
      if (weights(c, row) != 0) longest = std::max(longest, metres * per_metre(c) * per_metre(c));
    }
  }
  return longest;
}

/// The task that turns a block's raw rows into samples.
template <class V>
struct Forming {
  Field field;
  Box box;
  RawLayout layout;
  std::vector<StokesRecipe> recipes;  ///< Empty if each band has its own.
  std::vector<Portion> portions;

  void operator()(In<std::byte> block, In<double> per_metre, Out<double> uvw,
                  const Many<Out<std::complex<V>>>& visibilities, const Many<Out<V>>& weights, In<char>) const {
    const RawRows raw = layout.in(block.data);
    std::copy_n(raw.uvw, uvw.size(), uvw.data);
    const In<double> rows = read_only<double>(uvw);
    for (const Portion& portion : portions) {
      Band band = portion.band;
      for (std::size_t p = 0; p < visibilities.size(); ++p) {
        if (!recipes.empty()) band.recipe = recipes[p];
        portion.scan->of(p) = form_stokes<V>(band, field, box, raw, portion.part_of(per_metre),
                                             visibilities[p].part(portion.box), weights[p].part(portion.box));
        if (portion.grid && (p == 0 || portion.grid->sums_polarisations))
          portion.grid->cells.add<V>(rows, portion.part_of(per_metre), read_only<V>(weights[p].part(portion.box)));
      }
    }
    if (visibilities.size() == 1) return;
    merge_weights(weights);
    for (const Portion& portion : portions) {
      const In<double> scales = portion.part_of(per_metre);
      const auto [lowest, highest] = std::minmax_element(scales.data, scales.data + scales.size());
      portion.scan->tally =
          scan_rows<V>(rows, read_only<V>(weights.back().part(portion.box)), portion.box.nx, *lowest, *highest);
    }
  }
};

template <class V>
void submit_weighing(Graph& graph, const Chunk<V>& samples, std::vector<Portion> portions) {
  std::vector<Tile<V>> own_weights;
  own_weights.reserve(samples.polarisations.size());
  for (const auto& polarisation : samples.polarisations) own_weights.push_back(polarisation.own_weights);
  const auto apply = [portions = std::move(portions)](In<double> uvw, In<double> per_metre,
                                                      const Many<InOut<V>>& weights, In<char>) {
    for (const Portion& portion : portions) {
      const In<double> scales = portion.part_of(per_metre);
      for (std::size_t p = 0; p < weights.size(); ++p)
        portion.scan->of(p).weight = portion.grid->cells.apply<V>(uvw, scales, weights[p].part(portion.box));
      portion.scan->of(0).longest = longest_weighted<V>(uvw, scales, read_only<V>(weights[0].part(portion.box)));
    }
  };
  graph.io<In<double>, In<double>, Many<InOut<V>>, In<char>>(weighing_name, {}, apply, samples.uvw, samples.per_metre,
                                                             own_weights, samples.done);
}

}  // namespace

template <class V>
BlockReader<V>::BlockReader(Graph& graph, const Field& field, std::span<const ChannelGroup> channels,
                            std::vector<int> stokes, std::vector<std::shared_ptr<WeightGrid>> grids)
    : graph_(graph),
      field_(field),
      stretches_(stretches_of(channels)),
      stokes_(std::move(stokes)),
      grids_(std::move(grids)),
      turn_(graph.latch()) {}

template <class V>
std::vector<Shape> BlockReader<V>::cut(Index samples, std::array<double, 2> part) {
  std::vector<Shape> shapes;
  for (const std::shared_ptr<const Stretch>& stretch : stretches_) {
    const Band& band = stretch->whole;
    const Tile<const double> per_metre = graph_.copy_of<double>(per_metre_of(band));
    const auto row_at = [&](double share) {
      return std::llround(static_cast<double>(band.window->rows) * std::min(share, 1.0));
    };
    const Index end = row_at(part[1]);
    const Index step = std::max<Index>(1, samples / band.channels);
    for (Index row = row_at(part[0]); row < end; row += step) {
      parts_.push_back({stretch, {band.first_channel, row, band.channels, std::min(step, end - row)}, per_metre});
      shapes.push_back({band.channels, parts_.back().box.ny});
    }
  }
  return shapes;
}

template <class V>
Block<V> BlockReader<V>::open(Index index) {
  using Complex = std::complex<V>;
  const Part& part = parts_[index];
  const std::shared_ptr<SpectralWindow>& window = part.stretch->whole.window;
  const Shape shape{part.box.nx, part.box.ny};
  const RawLayout layout(*window, shape);
  const Tile<std::byte> raw = graph_.tile_on<std::byte>(0, {layout.bytes()});
  const auto read = [window, box = part.box, layout](Out<std::byte> bytes, InOut<char>) {
    window->read(box, layout.in(bytes.data));
  };
  graph_.io<Out<std::byte>, InOut<char>>(reading_name(!window->is_thread_safe), {2}, read, raw,
                                         window->is_thread_safe ? graph_.latch() : turn_);

  const std::size_t count = std::max<std::size_t>(1, stokes_.size());
  const Tile<double> uvw = graph_.tile_on<double>(0, {3, shape.ny});
  Block<V> block{part.stretch, {shape, uvw, part.per_metre, {}, {}, graph_.latch()}, {}};
  std::vector<Tile<Complex>> visibilities;
  std::vector<Tile<V>> weights;
  for (std::size_t p = 0; p < count; ++p) {
    visibilities.push_back(graph_.tile_on<Complex>(0, shape));
    weights.push_back(graph_.tile_on<V>(0, shape));
    block.samples.polarisations.push_back({weights.back(), visibilities.back(), weights.back()});
  }
  if (count > 1) weights.push_back(graph_.tile_on<V>(0, shape));
  block.samples.weights = weights.back();
  while (block.scans.size() < part.stretch->members.size()) {
    block.scans.push_back(std::make_shared<SharedTally>());
    if (count > 1) block.scans.back()->polarisations.resize(count);
  }
  block.samples.scan = block.scans[0];

  Forming<V> form{field_, part.box, layout, {}, portions_of(block, grids_, false)};
  for (const int stokes : stokes_) form.recipes.push_back(recipe_for(*window, stokes));
  graph_.io<In<std::byte>, In<double>, Out<double>, Many<Out<Complex>>, Many<Out<V>>, In<char>>(
      stokes_name, {1}, std::move(form), raw, part.per_metre, uvw, visibilities, weights, block.samples.done);
  return block;
}

template <class V>
void BlockReader<V>::read_all(Index ahead, const std::function<void(Block<V>)>& take) {
  std::deque<Block<V>> reading;
  for (Index next = 0; next < std::ssize(parts_) || !reading.empty(); reading.pop_front()) {
    while (next < std::ssize(parts_) && std::ssize(reading) < ahead) reading.push_back(open(next++));
    graph_.wait_for(reading.front().samples.done);
    take(std::move(reading.front()));
  }
}

template <class V>
void BlockReader<V>::weigh(const Block<V>& block) {
  submit_weighing(graph_, block.samples, portions_of(block, grids_, true));
}

template <class V>
void BlockReader<V>::weigh(const Chunk<V>& samples) {
  submit_weighing(graph_, samples, {{{}, {0, 0, samples.shape.nx, samples.shape.ny}, samples.scan, grids_[0]}});
}

template class BlockReader<float>;
template class BlockReader<double>;

}  // namespace startile::radio::detail
