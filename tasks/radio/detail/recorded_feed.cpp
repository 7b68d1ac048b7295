#include <startile/tasks/radio/detail/recorded_feed.hpp>
#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/weight_cells.hpp>

namespace startile::radio::detail {

namespace {

template <class V>
class RecordedFeed final : public Feed<V> {
  using Complex = std::complex<V>;

 public:
  RecordedFeed(Graph& graph, const Field& field, const Observation& observation, Direction direction,
               const Weighting& weighting)
      : graph_(graph),
        field_(field),
        observation_(observation),
        direction_(direction),
        weighting_(weighting),
        turn_(graph.latch()) {}

  std::vector<Shape> cut(Index samples, std::array<double, 2> part) override {
    if (direction_ == Direction::predict) part = {0, 1};
    std::vector<Shape> shapes;
    for (const Band& band : observation_) {
      if (band.channels == 0) continue;
      const Tile<const double> per_metre = graph_.copy_of<double>(per_metre_of(band));
      const auto row_at = [&](double share) {
        return std::llround(static_cast<double>(band.window->rows) * std::min(share, 1.0));
      };
      const Index end = row_at(part[1]);
      const Index step = std::max<Index>(1, samples / band.channels);
      for (Index row = row_at(part[0]); row < end; row += step) {
        parts_.push_back({band, {band.first_channel, row, band.channels, std::min(step, end - row)}, per_metre});
        shapes.push_back(parts_.back().shape());
      }
    }
    return shapes;
  }

  bool begin() override {
    if (weighting_.needs_cells()) cells_ = std::make_shared<WeightCells>(weighting_, field_);
    return is_summing_ = weighting_.needs_cells();
  }

  Chunk<V> open(Index index, int) override {
    const Part& part = parts_[index];
    const Tile<double> uvw = graph_.tile_on<double>(0, {3, part.box.ny});
    Chunk<V> chunk{part.shape(), uvw, part.per_metre, graph_.tile<V>({0}), {}, graph_.latch()};
    direction_ == Direction::image ? read_samples(part, uvw, chunk) : read_coordinates(part, uvw, chunk);
    return chunk;
  }

  void weigh(std::span<Chunk<V>> chunks) override {
    if (!cells_) return;
    if (std::exchange(is_summing_, false)) cells_->finish(graph_, graph_.ranks());
    for (const Chunk<V>& chunk : chunks) {
      const auto apply = [cells = cells_, scan = chunk.scan](In<double> uvw, In<double> per_metre, InOut<V> weights,
                                                             In<char>) {
        scan->tally.weight = cells->apply<V>(uvw, per_metre, weights);
      };
      graph_.io<In<double>, In<double>, InOut<V>, In<char>>(weighing_name, {}, apply, chunk.uvw, chunk.per_metre,
                                                            chunk.own_weights, chunk.done);
    }
    for (const Chunk<V>& chunk : chunks) graph_.wait_for(chunk.done);
  }

  void fill(Index index, const std::function<void(const Tile<Complex>&)>& make) override {
    const Part& part = parts_[index];
    const Tile<Complex> result = graph_.tile_on<Complex>(0, part.shape());
    make(result);
    const auto write = [window = part.band.window, box = part.box](In<Complex> values, InOut<char>) {
      if constexpr (sizeof(V) == 4) {
        window->write(box, radio::StokesRows{values});
      } else {
        const std::vector<std::complex<float>> rounded(values.data, values.data + values.size());
        window->write(box, radio::StokesRows{In<std::complex<float>>{rounded.data(), values.shape}});
      }
    };
    graph_.io<In<Complex>, InOut<char>>(writing_name, {1}, write, result, turn_);
  }

 private:
  struct Part {
    Band band;
    Box box;
    Tile<const double> per_metre;
    [[nodiscard]] Shape shape() const { return {box.nx, box.ny}; }
  };

  void read_coordinates(const Part& part, const Tile<double>& uvw, const Chunk<V>& chunk) {
    const auto read = [window = part.band.window, box = part.box, scan = chunk.scan](
                          Out<double> rows, In<double> per_metre, InOut<char>, In<char>) {
      read_plausible(*window, box.y, box.ny, rows.data);
      const auto range = std::minmax_element(per_metre.data, per_metre.data + box.nx);
      scan->add(scan_rows<V>({rows.data, rows.shape}, {}, box.nx, *range.first, *range.second));
    };
    graph_.io<Out<double>, In<double>, InOut<char>, In<char>>(uvw_reading_name, {2}, read, uvw, part.per_metre, turn_,
                                                              chunk.done);
  }

  void read_samples(const Part& part, const Tile<double>& uvw, Chunk<V>& chunk) {
    const RawLayout layout(*part.band.window, part.shape());
    const Tile<std::byte> raw = graph_.tile_on<std::byte>(0, {layout.bytes()});
    const auto read = [window = part.band.window, box = part.box, layout](Out<std::byte> block, InOut<char>) {
      window->read(box, layout.in(block.data));
    };
    graph_.io<Out<std::byte>, InOut<char>>(reading_name(!part.band.window->is_thread_safe), {2}, read, raw,
                                           part.band.window->is_thread_safe ? graph_.latch() : turn_);

    const Tile<Complex> visibilities = graph_.tile_on<Complex>(0, part.shape());
    const Tile<V> weights = graph_.tile_on<V>(0, part.shape());
    const auto form =
        [band = part.band, field = field_, layout, scan = chunk.scan, cells = is_summing_ ? cells_ : nullptr](
            In<std::byte> block, In<double> per_metre, Out<double> rows, Out<Complex> values, Out<V> own, In<char>) {
          scan->add(form_stokes<V>(band, field, layout.in(block.data), per_metre, rows, values, own));
          if (cells) cells->template add<V>({rows.data, rows.shape}, per_metre, {own.data, own.shape});
        };
    graph_.io<In<std::byte>, In<double>, Out<double>, Out<Complex>, Out<V>, In<char>>(
        stokes_name, {1}, form, raw, part.per_metre, uvw, visibilities, weights, chunk.done);
    chunk.visibilities = visibilities;
    chunk.weights = chunk.own_weights = weights;
  }

  Graph& graph_;
  Field field_;
  const Observation& observation_;
  Direction direction_;
  Weighting weighting_;
  Tile<char> turn_;  // For a library that is not thread-safe.
  std::vector<Part> parts_;
  std::shared_ptr<WeightCells> cells_;
  bool is_summing_ = false;
};

}  // namespace

template <class V>
std::unique_ptr<Feed<V>> recorded_feed(Graph& graph, const Field& field, const Observation& observation,
                                       Direction direction, const Weighting& weighting) {
  return std::make_unique<RecordedFeed<V>>(graph, field, observation, direction, weighting);
}

template std::unique_ptr<Feed<float>> recorded_feed(Graph&, const Field&, const Observation&, Direction,
                                                    const Weighting&);
template std::unique_ptr<Feed<double>> recorded_feed(Graph&, const Field&, const Observation&, Direction,
                                                     const Weighting&);

}  // namespace startile::radio::detail
