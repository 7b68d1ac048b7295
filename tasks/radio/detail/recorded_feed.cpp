#include <startile/tasks/radio/detail/recorded_feed.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/wide/block_reader.hpp>

namespace startile::radio::detail {

namespace {

using Grids = std::vector<std::shared_ptr<WeightGrid>>;

/// One output channel, whose chunks are the blocks that are read.
template <class V>
class StreamedFeed final : public Feed<V> {
 public:
  StreamedFeed(Graph& graph, const Field& field, const ChannelGroup& channel, const std::vector<int>& stokes,
               const std::shared_ptr<WeightGrid>& grid)
      : graph_(graph), grid_(grid), reader_(graph, field, {&channel, 1}, stokes, {grid}) {}

  std::vector<Shape> cut(Index samples, std::array<double, 2> part) override { return reader_.cut(samples, part); }
  bool begin() override { return grid_ && !grid_->is_finished; }

  Chunk<V> open(Index index, int) override { return reader_.open(index).samples; }

  void weigh(std::span<Chunk<V>> chunks) override {
    if (!grid_) return;
    grid_->finish(graph_);
    for (const Chunk<V>& chunk : chunks) reader_.weigh(chunk);
    for (const Chunk<V>& chunk : chunks) graph_.wait_for(chunk.done);
  }

 private:
  Graph& graph_;
  std::shared_ptr<WeightGrid> grid_;
  BlockReader<V> reader_;
};

/// One output channel of blocks that have been read and weighted. Its columns are copied into a few long chunks,
/// because each chunk has a table of buckets, and adds tasks to every major cycle.
template <class V>
class GatheredFeed final : public Feed<V> {
 public:
  explicit GatheredFeed(Graph& graph) : graph_(graph) {}

  void add(std::shared_ptr<const Block<V>> block, std::size_t member) { pieces_.push_back({std::move(block), member}); }

  std::vector<Shape> cut(Index samples, std::array<double, 2>) override {
    constexpr Index most_rows = most_tile_bytes / 24;
    std::vector<Shape> shapes;
    starts_.clear();
    for (std::size_t k = 0; k < pieces_.size(); ++k) {
      const Box box = pieces_[k].box();
      const bool continues = k > 0 && pieces_[k].block->stretch == pieces_[k - 1].block->stretch &&
                             shapes.back().size() + box.size() <= samples && shapes.back().ny + box.ny <= most_rows;
      if (!continues) starts_.push_back(k), shapes.push_back({box.nx, 0});
      shapes.back().ny += box.ny;
    }
    starts_.push_back(pieces_.size());
    return shapes;
  }

  Chunk<V> open(Index index, int) override {
    const auto pieces = std::span(pieces_).subspan(starts_[index], starts_[index + 1] - starts_[index]);
    const Box columns = pieces[0].box();
    Chunk<V> chunk{{columns.nx, 0}, {}, graph_.copy_of<double>(per_metre_of(pieces[0].band())), {}, {}, graph_.latch()};
    chunk.scan->polarisations.resize(pieces[0].scan().polarisations.size());
    for (const Piece& piece : pieces) {
      chunk.shape.ny += piece.box().ny;
      chunk.scan->tally.add(piece.scan().tally);
      for (std::size_t p = 0; p < chunk.scan->polarisations.size(); ++p)
        chunk.scan->polarisations[p].add(piece.scan().polarisations[p]);
    }
    const auto samples = [&]<class E>(E, auto tile_of) { return gathered<E>(pieces, columns.x, chunk.shape, tile_of); };
    chunk.uvw = gathered<double>(pieces, 0, {3, chunk.shape.ny}, [](const Chunk<V>& from) { return from.uvw; });
    chunk.weights = samples(V(), [](const Chunk<V>& from) { return from.weights; });
    const std::size_t count = pieces[0].block->samples.polarisations.size();
    for (std::size_t p = 0; p < count; ++p) {
      chunk.polarisations.push_back(
          {count == 1 ? chunk.weights
                      : samples(V(), [p](const Chunk<V>& from) { return from.polarisations[p].weights; }),
           samples(std::complex<V>(), [p](const Chunk<V>& from) { return from.polarisations[p].visibilities; }),
           {}});
    }
    return chunk;
  }

  void close() override { pieces_.clear(); }

 private:
  /// The channel's part of a block.
  struct Piece {
    std::shared_ptr<const Block<V>> block;
    std::size_t member;

    [[nodiscard]] const Band& band() const { return block->stretch->members[member].band; }
    [[nodiscard]] const SharedTally& scan() const { return *block->scans[member]; }
    [[nodiscard]] Box box() const {
      return block->stretch->box_of(block->stretch->members[member], block->samples.shape.ny);
    }
  };

  /// Returns the rows of one tile of each piece, one after another, with `shape.nx` columns from `first_column`.
  template <class E, class TileOf>
  Tile<const E> gathered(std::span<const Piece> pieces, Index first_column, const Shape& shape, TileOf tile_of) {
    std::vector<Tile<const E>> sources;
    sources.reserve(pieces.size());
    for (const Piece& piece : pieces) sources.push_back(tile_of(piece.block->samples));
    if (sources[0].shape() == shape) return sources[0];
    const Tile<E> whole = graph_.tile_on<E>(0, shape);
    const auto copy = [first_column](const Many<In<E>>& parts, Out<E> to) {
      E* next = to.data;
      for (const In<E>& part : parts) {
        for (Index row = 0; row < part.shape.ny; ++row)
          next = std::copy_n(part.row(row) + first_column, to.shape.nx, next);
      }
    };
    graph_.io<Many<In<E>>, Out<E>>(gathering_name, {}, copy, sources, whole);
    return whole;
  }

  Graph& graph_;
  std::vector<Piece> pieces_;
  std::vector<std::size_t> starts_;  // Each chunk's first piece, and the end of the last.
};

/// Holds the grids of weights for as long as their channels may be read again.
template <class V>
class RecordedFeeds {
 public:
  RecordedFeeds(Graph& graph, std::span<const ChannelGroup> channels, const std::vector<int>& stokes,
                const WideSurvey& survey, const Assignment& assignment)
      : graph_(graph),
        channels_(channels),
        stokes_(stokes),
        survey_(survey),
        assignment_(assignment),
        plan_(assignment.crews[0].plan),
        grids_(channels.size()) {}

  std::vector<std::unique_ptr<Feed<V>>> open(Range batch) {
    if (!reserved_) reserved_ = graph_.reserve(assignment_.grid_bytes);
    if (survey_.shares_grid() && !grids_[0]) {
      std::ranges::fill(grids_, new_grid(graph_.ranks()));
      // The grid needs every row before any is weighted.
      if (!assignment_.is_gathered() || assignment_.batches().size() > 1) {
        BlockReader<V> reader = reader_of(assignment_.channels);
        reader.read_all(own().chunks_ahead, [](const Block<V>&) {});
        grids_[0]->finish(graph_);
      }
    }
    for (int k = batch.begin; k < batch.end && survey_.weighting.needs_cells(); ++k) {
      if (!grids_[k]) grids_[k] = new_grid(plan_.team(graph_));
    }
    std::vector<std::unique_ptr<Feed<V>>> feeds = assignment_.is_gathered() ? gathered(batch) : streamed(batch);
    if (!survey_.shares_grid() && !(survey_.joins_channels() && assignment_.batches().size() > 1))
      std::fill(grids_.begin() + batch.begin, grids_.begin() + batch.end, nullptr);
    if (assignment_.is_gathered() && assignment_.batches().size() == 1) {
      grids_.clear();
      reserved_.reset();
    }
    return feeds;
  }

 private:
  [[nodiscard]] const Field& field() const { return survey_.request.field; }
  [[nodiscard]] const RankPlan& own() const { return plan_.ranks[plan_.own_rank(graph_)]; }

  [[nodiscard]] std::shared_ptr<WeightGrid> new_grid(const Ranks& team) const {
    const bool sums_all = survey_.weighting.mf_weighting && !survey_.cleaning.joins_polarizations();
    return std::make_shared<WeightGrid>(survey_.weighting, field(), team, sums_all);
  }

  BlockReader<V> reader_of(Range batch) {
    BlockReader<V> reader(graph_, field(), channels_.subspan(batch.begin, batch.end - batch.begin), stokes_,
                          Grids(grids_.begin() + batch.begin, grids_.begin() + batch.end));
    reader.cut(own().block_samples, plan_.rows_of(plan_.own_rank(graph_)));
    return reader;
  }

  std::vector<std::unique_ptr<Feed<V>>> streamed(Range batch) {
    std::vector<std::unique_ptr<Feed<V>>> feeds;
    for (int k = batch.begin; k < batch.end; ++k)
      feeds.push_back(std::make_unique<StreamedFeed<V>>(graph_, field(), channels_[k], stokes_, grids_[k]));
    return feeds;
  }

  std::vector<std::unique_ptr<Feed<V>>> gathered(Range batch) {
    BlockReader<V> reader = reader_of(batch);
    std::vector<std::shared_ptr<const Block<V>>> blocks;
    reader.read_all(own().chunks_ahead,
                    [&](Block<V> block) { blocks.push_back(std::make_shared<Block<V>>(std::move(block))); });
    if (survey_.weighting.needs_cells()) {
      for (int k = batch.begin; k < batch.end; ++k) grids_[k]->finish(graph_);
      for (const auto& block : blocks) reader.weigh(*block);
      graph_.wait();
    }
    std::vector<std::unique_ptr<Feed<V>>> feeds;
    std::vector<GatheredFeed<V>*> by_channel;
    for (int k = batch.begin; k < batch.end; ++k) {
      auto feed = std::make_unique<GatheredFeed<V>>(graph_);
      by_channel.push_back(feed.get());
      feeds.push_back(std::move(feed));
    }
    for (const auto& block : blocks) {
      const std::vector<Stretch::Member>& members = block->stretch->members;
      for (std::size_t m = 0; m < members.size(); ++m) by_channel[members[m].channel]->add(block, m);
    }
    return feeds;
  }

  Graph& graph_;
  std::span<const ChannelGroup> channels_;
  const std::vector<int>& stokes_;
  const WideSurvey& survey_;
  const Assignment& assignment_;
  const Plan& plan_;
  std::optional<std::shared_ptr<void>> reserved_;
  Grids grids_;  // For each of the job's channels.
};

}  // namespace

template <class V>
std::unique_ptr<Feed<V>> recorded_feed(Graph& graph, const Field& field, const Observation& observation,
                                       const Weighting& weighting) {
  const auto grid = weighting.needs_cells() ? std::make_shared<WeightGrid>(weighting, field, graph.ranks()) : nullptr;
  return std::make_unique<StreamedFeed<V>>(graph, field, ChannelGroup{observation}, std::vector<int>(), grid);
}

template <class V>
FeedSource<V> recorded_feeds(Graph& graph, std::span<const ChannelGroup> channels, const std::vector<int>& stokes,
                             const WideSurvey& survey, const Assignment& assignment) {
  return [feeds = std::make_shared<RecordedFeeds<V>>(graph, channels, stokes, survey, assignment)](Range batch) {
    return feeds->open(batch);
  };
}

template std::unique_ptr<Feed<float>> recorded_feed(Graph&, const Field&, const Observation&, const Weighting&);
template std::unique_ptr<Feed<double>> recorded_feed(Graph&, const Field&, const Observation&, const Weighting&);
template FeedSource<float> recorded_feeds(Graph&, std::span<const ChannelGroup>, const std::vector<int>&,
                                          const WideSurvey&, const Assignment&);
template FeedSource<double> recorded_feeds(Graph&, std::span<const ChannelGroup>, const std::vector<int>&,
                                           const WideSurvey&, const Assignment&);

}  // namespace startile::radio::detail
