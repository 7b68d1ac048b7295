#include <startile/tasks/radio/detail/stokes.hpp>
#include <startile/tasks/radio/detail/wide/model_writer.hpp>
#include <startile/tasks/radio/detail/wide/stretches.hpp>

namespace startile::radio::detail {

namespace {

/// One task writes at most this many samples, so that a job that is cancelled need not wait long for it.
constexpr Index most_written = Index{1} << 23;

/// The task that writes some rows of a stretch.
template <class V>
struct Writing {
  std::shared_ptr<const Stretch> stretch;
  Box box;
  std::vector<int> stokes;
  Index block_samples;

  /// `results` is [member][polarisation].
  void operator()(const Many<In<std::complex<V>>>& results, InOut<char>) const {
    const Index step = std::max<Index>(1, block_samples / box.nx);
    std::vector<std::vector<std::complex<float>>> buffers(stokes.size());
    for (Index done = 0; done < box.ny; done += step) {
      const Box rows{0, done, box.nx, std::min(step, box.ny - done)};
      StokesRows values = {};
      for (std::size_t p = 0; p < stokes.size(); ++p) values[stokes[p] - 1] = joined(results, p, rows, buffers[p]);
      stretch->whole.window->write({box.x, box.y + done, box.nx, rows.ny}, values);
    }
  }

  /// Returns these rows of one polarisation, with the members side by side.
  In<std::complex<float>> joined(const Many<In<std::complex<V>>>& results, std::size_t polarisation, const Box& rows,
                                 std::vector<std::complex<float>>& buffer) const {
    if constexpr (sizeof(V) == 4) {
      if (stretch->members.size() == 1) return results[polarisation].part(rows);
    }
    buffer.resize(rows.size());
    for (std::size_t m = 0; m < stretch->members.size(); ++m) {
      const Box columns = stretch->box_of(stretch->members[m], rows.ny);
      for (Index y = 0; y < rows.ny; ++y) {
        const std::complex<V>* from = results[m * stokes.size() + polarisation].row(rows.y + y);
        std::transform(from, from + columns.nx, &buffer[y * rows.nx + columns.x],
                       [](std::complex<V> value) { return std::complex<float>(value); });
      }
    }
    return {buffer.data(), {rows.nx, rows.ny}};
  }
};

/// What the feeds of a batch share.
template <class V>
class ModelWriter {
  using Complex = std::complex<V>;

 public:
  /// One output channel's columns of a part.
  struct Place {
    std::size_t part;
    std::size_t member;
  };

  ModelWriter(Graph& graph, std::span<const ChannelGroup> channels, std::vector<int> stokes, Index block_samples)
      : graph_(graph),
        stretches_(stretches_of(channels)),
        stokes_(std::move(stokes)),
        block_samples_(block_samples),
        turn_(graph.latch()) {}

  /// Returns a channel's chunks. The first call cuts the rows for all channels.
  std::vector<Place> cut(std::size_t channel, Index samples) {
    for (const std::shared_ptr<const Stretch>& stretch : std::exchange(stretches_, {})) {
      const Band& band = stretch->whole;
      Index widest = 1;
      for (const Stretch::Member& member : stretch->members) widest = std::max(widest, member.band.channels);
      const Index step = std::max<Index>(1, std::min(samples / widest, most_written / band.channels));
      for (Index row = 0; row < band.window->rows; row += step)
        parts_.push_back({stretch, {band.first_channel, row, band.channels, std::min(step, band.window->rows - row)}});
    }
    std::vector<Place> places;
    for (std::size_t part = 0; part < parts_.size(); ++part) {
      const std::vector<Stretch::Member>& members = parts_[part].stretch->members;
      const auto own = std::ranges::find(members, channel, &Stretch::Member::channel);
      if (own != members.end()) places.push_back({part, static_cast<std::size_t>(own - members.begin())});
    }
    return places;
  }

  [[nodiscard]] Shape shape_of(const Place& place) const {
    return {band_of(place).channels, parts_[place.part].box.ny};
  }

  Chunk<V> open(const Place& place) {
    Part& part = parts_[place.part];
    if (!part.uvw) read_coordinates(part);
    const Tile<const V> no_weights = graph_.tile<V>({0});
    Chunk<V> chunk{shape_of(place),
                   part.uvw,
                   graph_.copy_of<double>(per_metre_of(band_of(place))),
                   no_weights,
                   {},
                   part.done,
                   part.scans[place.member]};
    if (++part.opened % part.scans.size() == 0) part.uvw = {};
    return chunk;
  }

  void fill(const Place& place, const std::function<void(const Tile<Complex>&)>& make) {
    Part& part = parts_[place.part];
    part.results.resize(part.stretch->members.size() * stokes_.size());
    std::size_t next = place.member * stokes_.size();
    while (part.results[next]) ++next;
    part.results[next] = graph_.tile_on<Complex>(0, shape_of(place));
    make(part.results[next]);
    if (++part.filled < part.results.size()) return;
    graph_.io<Many<In<Complex>>, InOut<char>>(writing_name, {1},
                                              Writing<V>{part.stretch, part.box, stokes_, block_samples_},
                                              std::exchange(part.results, {}), turn_);
  }

 private:
  /// Some rows of a stretch.
  struct Part {
    std::shared_ptr<const Stretch> stretch;
    Box box;
    Tile<double> uvw = {};  ///< Held until every member has been opened.
    Tile<char> done = {};
    std::vector<std::shared_ptr<SharedTally>> scans = {};
    std::vector<Tile<Complex>> results = {};
    std::size_t opened = 0;
    std::size_t filled = 0;
  };

  [[nodiscard]] const Band& band_of(const Place& place) const {
    return parts_[place.part].stretch->members[place.member].band;
  }

  void read_coordinates(Part& part) {
    part.uvw = graph_.tile_on<double>(0, {3, part.box.ny});
    part.done = graph_.latch();
    part.scans.resize(part.stretch->members.size());
    std::ranges::generate(part.scans, [] { return std::make_shared<SharedTally>(); });
    const auto read = [stretch = part.stretch, box = part.box, scans = part.scans](Out<double> rows, InOut<char>,
                                                                                   In<char>) {
      read_plausible(*stretch->whole.window, box.y, box.ny, rows.data);
      for (std::size_t m = 0; m < scans.size(); ++m) {
        const Band& band = stretch->members[m].band;
        const auto [lowest, highest] = std::ranges::minmax(per_metre_of(band));
        scans[m]->add(scan_rows<V>({rows.data, rows.shape}, {}, band.channels, lowest, highest));
      }
    };
    graph_.io<Out<double>, InOut<char>, In<char>>(uvw_reading_name, {2}, read, part.uvw, turn_, part.done);
  }

  Graph& graph_;
  std::vector<std::shared_ptr<const Stretch>> stretches_;  // Until they are cut.
  std::vector<int> stokes_;
  Index block_samples_;
  Tile<char> turn_;  // The windows take one thread at a time.
  std::vector<Part> parts_;
};

template <class V>
class WritingFeed final : public Feed<V> {
 public:
  WritingFeed(std::shared_ptr<ModelWriter<V>> writer, std::size_t channel)
      : writer_(std::move(writer)), channel_(channel) {}

  std::vector<Shape> cut(Index samples, std::array<double, 2>) override {
    places_ = writer_->cut(channel_, samples);
    std::vector<Shape> shapes;
    shapes.reserve(places_.size());
    for (const auto& place : places_) shapes.push_back(writer_->shape_of(place));
    return shapes;
  }
  Chunk<V> open(Index chunk, int) override { return writer_->open(places_[chunk]); }
  void fill(Index chunk, const std::function<void(const Tile<std::complex<V>>&)>& make) override {
    writer_->fill(places_[chunk], make);
  }

 private:
  std::shared_ptr<ModelWriter<V>> writer_;
  std::size_t channel_;
  std::vector<typename ModelWriter<V>::Place> places_;
};

}  // namespace

template <class V>
std::vector<std::unique_ptr<Feed<V>>> writing_feeds(Graph& graph, std::span<const ChannelGroup> channels,
                                                    const std::vector<int>& stokes, Index block_samples) {
  const auto writer = std::make_shared<ModelWriter<V>>(graph, channels, stokes, block_samples);
  std::vector<std::unique_ptr<Feed<V>>> feeds;
  feeds.reserve(channels.size());
  for (std::size_t k = 0; k < channels.size(); ++k) feeds.push_back(std::make_unique<WritingFeed<V>>(writer, k));
  return feeds;
}

template std::vector<std::unique_ptr<Feed<float>>> writing_feeds(Graph&, std::span<const ChannelGroup>,
                                                                 const std::vector<int>&, Index);
template std::vector<std::unique_ptr<Feed<double>>> writing_feeds(Graph&, std::span<const ChannelGroup>,
                                                                  const std::vector<int>&, Index);

}  // namespace startile::radio::detail
