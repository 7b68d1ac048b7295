// A tile's window of the secondary follows from its offsets. So the CPUs survey the offsets of tiles ahead, and the
// rest of a tile is submitted once its survey is in.
#include <fmt/format.h>

#include <atomic>
#include <deque>
#include <startile/runtime/detail/scheduling/boxes.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/detail/interferometer.hpp>

namespace startile::sar {

using namespace detail;

namespace {

constexpr auto survey_name = "sar_extent";
constexpr Priority soon{2};
// A task costs about as much as reading this many pixels more.
constexpr Index piece_overhead = 1 << 14;

Box checked_window(const Resampling& job) {
  check_raster(job.secondary, true);
  if (std::min(job.lines, job.samples) < 1 || std::max(job.lines, job.samples) > max_side) {
    throw InputError(fmt::format("the output is {} lines x {} samples, and each must be from 1 to {}", job.lines,
                                 job.samples, max_side));
  }
  for (const std::optional<Raster>* raster : {&job.azimuth_offsets, &job.range_offsets, &job.reference}) {
    if (!raster->has_value()) continue;
    check_raster(raster->value(), raster == &job.reference);
    check_same_size(raster->value(), job.lines, job.samples, "the output");
  }
  const Box box = job.window.value_or(Box{0, 0, job.samples, job.lines});
  if (std::min(box.x, box.y) < 0 || std::min(box.nx, box.ny) < 1 || box.nx > job.samples - box.x ||
      box.ny > job.lines - box.y) {
    throw InputError(fmt::format("`--window` is {}:{},{}:{}, and must be a part of 0:{},0:{} that is not empty", box.y,
                                 box.y + box.ny, box.x, box.x + box.nx, job.lines, job.samples));
  }
  if (job.reference) check_looks(job.looks, {box.nx, box.ny});
  return box;
}

/// A job that has been checked, with its inputs.
struct Job {
  Box window;
  std::shared_ptr<const Setting> setting;
  Input secondary;
  Input azimuth;
  Input range;

  explicit Job(const Resampling& job)
      : window(checked_window(job)),
        setting(std::make_shared<const Setting>(job)),
        secondary(job.secondary),
        azimuth(job.azimuth_offsets),
        range(job.range_offsets) {}

  [[nodiscard]] Index offset_bytes() const { return azimuth.pixel_bytes() + range.pixel_bytes(); }
  [[nodiscard]] Traffic traffic() const {
    const Box pixel{0, 0, 1, 1};
    Traffic traffic{{load_of<Resample>({setting->frame, pixel, pixel, pixel})},
                    {io_load(survey_name, static_cast<double>(offset_bytes()))}};
    for (const Input* input : {&secondary, &azimuth, &range}) traffic.add(*input);
    return traffic;
  }
};

/// What the tasks find in each band of a tile.
struct Survey {
  struct Band {
    std::vector<Piece> pieces;
    std::vector<Piece> open;
  };
  std::vector<Band> bands;
  std::atomic<Index> unfinished;

  explicit Survey(Index count) : bands(count), unfinished(count) {}

  /// The tile as one piece.
  [[nodiscard]] Piece whole(const Box& tile) const {
    Piece all{tile, {}, 0};
    for (const Band& band : bands) {
      for (const std::vector<Piece>* list : {&band.pieces, &band.open}) {
        for (const Piece& piece : *list)
          all = {tile, startile::detail::bounds_of(all.window, piece.window), all.computed + piece.computed};
      }
    }
    return all;
  }
};

class Driver {
 public:
  Driver(Graph& graph, const Job& job, const Output& out, const std::optional<Interferometer>& interferometer)
      : graph_(graph),
        job_(job),
        out_(out),
        interferometer_(interferometer),
        table_(graph.copy_of<double>(job.setting->table)) {
    const Rank& rank = graph.own_rank();
    cores_ = rank.groups[0].count;
    most_bytes_ahead_ = rank.memory_bytes / 8;
    // A window gets an eighth of any memory, with its copy in floats.
    const Index bytes =
        std::min({rank.memory_bytes / 8, Index{1} << 30, startile::detail::least_device_bytes(rank) / 8});
    most_window_pixels_ = bytes / (job.secondary.pixel_bytes() + Index{sizeof(Complex)});
  }

  /// `box` is in the results' grid.
  void add(const Box& box) {
    start_survey(shifted(box, job_.window.x, job_.window.y));
    // Offsets in files hold buffers while they wait.
    const Index most_ahead = is_streamed() ? cores_ : 16 * cores_;
    while (!ahead_.empty() && (ahead_.front().survey->unfinished == 0 || std::ssize(ahead_) > most_ahead ||
                               bytes_ahead_ > most_bytes_ahead_)) {
      submit_first();
    }
  }

  /// Returns the number of filled pixels.
  Index finish() {
    while (!ahead_.empty()) submit_first();
    return filled_;
  }

 private:
  struct Waiting {
    Box tile;
    Tile<const Word> azimuth;
    Tile<const Word> range;
    std::shared_ptr<Survey> survey;
  };

  [[nodiscard]] bool is_streamed() const { return job_.azimuth.is_streamed() || job_.range.is_streamed(); }
  [[nodiscard]] Index held_bytes(const Box& tile) const {
    return is_streamed() ? tile.size() * job_.offset_bytes() : 0;
  }

  /// A task's body that starts on a band, or goes on with its open pieces. It takes the offsets of `box`.
  [[nodiscard]] auto surveyor(const std::shared_ptr<Survey>& survey, Index n, const Box& box) const {
    return [setting = job_.setting, survey, box, n, most = most_window_pixels_](In<Word> azimuth, In<Word> range) {
      const Offsets offsets{setting->frame, setting->table.data(), box, azimuth, range};
      Survey::Band& band = survey->bands[n];
      if (band.open.empty()) band.open = {piece_of(offsets, box)};
      band.pieces = take_pieces(offsets, band.open, most, piece_overhead);
      --survey->unfinished;
    };
  }

  void survey_on_tiles(const Waiting& waiting, Index band) {
    graph_.io<In<Word>, In<Word>>(survey_name, soon, surveyor(waiting.survey, band, waiting.tile), waiting.azimuth,
                                  waiting.range);
  }

  void start_survey(const Box& tile) {
    // All cores share a GPU's large tile, which would otherwise wait longer for its survey than for its copies.
    const Index bands = is_streamed() ? 1 : std::clamp<Index>(tile.size() >> 17, 1, std::min(cores_, tile.ny));
    const Waiting& next =
        ahead_.emplace_back(Waiting{tile, job_.azimuth.tile(graph_, tile, soon), job_.range.tile(graph_, tile, soon),
                                    std::make_shared<Survey>(bands)});
    bytes_ahead_ += held_bytes(tile);
    if (is_streamed()) return survey_on_tiles(next, 0);
    for (Index n = 0; n < bands; ++n) {
      const Index y = n * tile.ny / bands;
      const Box band{tile.x, tile.y + y, tile.nx, (n + 1) * tile.ny / bands - y};
      const auto body = surveyor(next.survey, n, band);
      const In<Word> azimuth = job_.azimuth.view(band);
      const In<Word> range = job_.range.view(band);
      if (graph_.is_on_gpu(azimuth.data) || graph_.is_on_gpu(range.data)) {
        graph_.io<In<Word>, In<Word>>(survey_name, soon, body, graph_.borrow(azimuth), graph_.borrow(range));
      } else {
        graph_.scan(survey_name, soon, band.size() * job_.offset_bytes(), [=] { body(azimuth, range); });
      }
    }
  }

  /// Whole lines are one read, or one copy to a device.
  [[nodiscard]] Box widened(const Box& window) const {
    const Box lines{0, window.y, job_.secondary.samples(), window.ny};
    return 32 * window.nx > 31 * lines.nx && lines.size() <= most_window_pixels_ ? lines : window;
  }

  void submit_first() {
    const Waiting first = std::move(ahead_.front());
    ahead_.pop_front();
    bytes_ahead_ -= held_bytes(first.tile);
    Survey& survey = *first.survey;
    const auto wait_for_survey = [&] { graph_.wait_until([&] { return survey.unfinished == 0; }); };
    wait_for_survey();

    const Frame& frame = job_.setting->frame;
    const Box box = shifted(first.tile, -job_.window.x, -job_.window.y);
    const Tile<Word> out = out_.tile(graph_, box);
    const auto submit = [&](const Piece& piece) {
      const Box& part = piece.part;
      const Box window = widened(piece.window);
      const Tile<const Word> stored = job_.secondary.tile(graph_, window);
      const Tile<Word> deramped = graph_.device_scratch<Word>({Resample::needs_scratch(frame) ? 2 * window.size() : 0});
      graph_.submit<Resample>({frame, first.tile, part, window}, table_, first.azimuth, first.range, stored, deramped,
                              out);
      filled_ += part.size() - piece.computed;
    };
    if (const Piece whole = survey.whole(first.tile); is_compact(whole, most_window_pixels_, piece_overhead))
      survey.bands = {{{whole}, {}}};
    for (Index n = 0; n < std::ssize(survey.bands); ++n) {
      std::ranges::for_each(survey.bands[n].pieces, submit);
      while (!survey.bands[n].open.empty()) {
        ++survey.unfinished;
        survey_on_tiles(first, n);
        wait_for_survey();
        std::ranges::for_each(survey.bands[n].pieces, submit);
      }
    }
    if (interferometer_) interferometer_->submit(graph_, box, out);
    out_.deliver(graph_, box, out);
  }

  Graph& graph_;
  const Job& job_;
  const Output& out_;
  const std::optional<Interferometer>& interferometer_;
  Tile<double> table_;
  Index cores_;
  Index most_bytes_ahead_;
  Index most_window_pixels_;
  std::deque<Waiting> ahead_;
  Index bytes_ahead_ = 0;
  Index filled_ = 0;
};

/// A job with its sinks.
struct Whole {
  Job job;
  Output out;
  std::optional<Interferometer> interferometer;
  Banding banding;

  Whole(const Resampling& request, const Sink<Complex>& sink, const InterferogramSinks& interferogram)
      : job(request),
        out(sink, {job.window.nx, job.window.ny}, "resampled image"),
        banding{"sar_resample",
                {job.window.nx, job.window.ny},
                request.reference ? request.looks : Looks{},
                request.tile,
                job.traffic()} {
    if (!sink) throw InputError("the resampled image has nowhere to go: give a sink for it");
    if (!request.reference && (interferogram.fringes || interferogram.coherence))
      throw InputError("an interferogram needs a `reference`");
    banding.traffic.add(out);
    if (!request.reference) return;
    interferometer.emplace(*request.reference, job.window, request.looks, COMPLEX64, false, interferogram)
        .count_into(banding.traffic);
  }
};

}  // namespace

Index resample(Graph& graph, const Resampling& request, const Sink<Complex>& sink,
               const InterferogramSinks& interferogram) {
  std::unique_ptr<const Whole> whole;
  graph.ranks().together([&] { whole = std::make_unique<Whole>(request, sink, interferogram); });
  const Bands bands(graph, whole->banding);
  Driver driver(graph, whole->job, whole->out, whole->interferometer);
  bands.for_each([&](const Box& box) { driver.add(box); });
  return driver.finish();
}

Forecast forecast(const Machine& machine, const Resampling& request, const Sink<Complex>& sink,
                  const InterferogramSinks& interferogram) {
  return Whole(request, sink, interferogram).banding.forecast(machine);
}

std::vector<Load> loads(const Resampling& request) {
  const Job job(request);
  Traffic traffic = job.traffic();
  traffic.compute[0].bytes_down = sizeof(Complex);
  if (request.reference) {
    traffic.compute.push_back(interference_load(request.looks));
    traffic.add(Input(request.reference));
  }
  return traffic.over(job.window.size());
}

std::vector<Load> codelet_loads() {
  std::vector<Load> all{load_of<Interfere>({})};
  for (const int has_carrier : {0, 1}) {
    for (const int table_rows : {0, 1}) {
      Resample::Args args;
      args.frame.has_carrier = has_carrier;
      args.frame.doppler_grid.rows = table_rows;
      all.push_back(load_of<Resample>(args));
    }
  }
  return all;
}

}  // namespace startile::sar
