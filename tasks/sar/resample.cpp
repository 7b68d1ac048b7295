// A tile's offsets decide which window of the secondary it needs. So CPU tasks first survey the offsets, a few tiles
// ahead, and a tile's other tasks are submitted once its survey has finished.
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

/// Checks the rasters and the looks, and returns the part of the reference's grid to compute.
Box checked_window(const Resampling& request) {
  check_raster(request.secondary, true);
  if (std::min(request.lines, request.samples) < 1 || std::max(request.lines, request.samples) > max_side) {
    throw InputError(fmt::format("the output is {} lines x {} samples, and each must be from 1 to {}", request.lines,
                                 request.samples, max_side));
  }
  for (const std::optional<Raster>* raster : {&request.azimuth_offsets, &request.range_offsets, &request.reference}) {
    if (!raster->has_value()) continue;
    check_raster(raster->value(), raster == &request.reference);
    check_same_size(raster->value(), request.lines, request.samples, "the output");
  }
  const Box box = window_within(request.window, {request.samples, request.lines});
  if (request.reference) check_looks(request.looks, {box.nx, box.ny});
  return box;
}

/// The checked input of a resampling.
struct Sources {
  Box window;
  std::shared_ptr<const Setting> setting;
  Input secondary;
  Input azimuth;
  Input range;

  explicit Sources(const Resampling& request)
      : window(checked_window(request)),
        setting(std::make_shared<const Setting>(request)),
        secondary(request.secondary),
        azimuth(request.azimuth_offsets),
        range(request.range_offsets) {}

  [[nodiscard]] Index offset_bytes() const { return azimuth.pixel_bytes() + range.pixel_bytes(); }
  [[nodiscard]] Traffic traffic() const {
    const Box pixel{0, 0, 1, 1};
    Traffic traffic{{load_of<Resample>({setting->frame, pixel, pixel, pixel})},
                    {io_load(survey_name, static_cast<double>(offset_bytes()))}};
    for (const Input* input : {&secondary, &azimuth, &range}) traffic.add(*input);
    return traffic;
  }
};

/// The windows of the secondary that each band of a tile needs. A band's `open` pieces have yet to be surveyed.
struct Survey {
  struct Band {
    std::vector<Piece> pieces;
    std::vector<Piece> open;
  };
  std::vector<Band> bands;
  std::atomic<Index> unfinished;

  explicit Survey(Index count) : bands(count), unfinished(count) {}

  /// Returns the whole tile as one piece.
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

/// Surveys the tiles that it is given, and submits each tile's tasks when its survey has finished.
class TileSubmitter {
 public:
  TileSubmitter(Graph& graph, const Sources& sources, const Output& out,
                const std::optional<Interferometer>& interferometer)
      : graph_(graph),
        sources_(sources),
        out_(out),
        interferometer_(interferometer),
        table_(graph.copy_of<double>(sources.setting->table)) {
    const Rank& rank = graph.own_rank();
    cores_ = rank.groups[0].count;
    most_bytes_ahead_ = rank.memory_bytes / 8;
    // A window gets an eighth of any memory, with its copy in floats.
    const Index bytes =
        std::min({rank.memory_bytes / 8, Index{1} << 30, startile::detail::least_device_bytes(rank) / 8});
    most_window_pixels_ = bytes / (sources.secondary.pixel_bytes() + Index{sizeof(Complex)});
  }

  /// `box` is in the results' grid.
  void add(const Box& box) {
    start_survey(shifted(box, sources_.window.x, sources_.window.y));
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

  [[nodiscard]] bool is_streamed() const { return sources_.azimuth.is_streamed() || sources_.range.is_streamed(); }
  [[nodiscard]] Index held_bytes(const Box& tile) const {
    return is_streamed() ? tile.size() * sources_.offset_bytes() : 0;
  }

  /// Returns the body of a task that surveys band `n`, or goes on with its open pieces. The task gets the offsets of
  /// `box`.
  [[nodiscard]] auto surveyor(const std::shared_ptr<Survey>& survey, Index n, const Box& box) const {
    return [setting = sources_.setting, survey, box, n, most = most_window_pixels_](In<Word> azimuth, In<Word> range) {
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
        ahead_.emplace_back(Waiting{tile, sources_.azimuth.tile(graph_, tile, soon),
                                    sources_.range.tile(graph_, tile, soon), std::make_shared<Survey>(bands)});
    bytes_ahead_ += held_bytes(tile);
    if (is_streamed()) return survey_on_tiles(next, 0);
    for (Index n = 0; n < bands; ++n) {
      const Index y = n * tile.ny / bands;
      const Box band{tile.x, tile.y + y, tile.nx, (n + 1) * tile.ny / bands - y};
      const auto body = surveyor(next.survey, n, band);
      const In<Word> azimuth = sources_.azimuth.view(band);
      const In<Word> range = sources_.range.view(band);
      if (graph_.is_on_gpu(azimuth.data) || graph_.is_on_gpu(range.data)) {
        graph_.io<In<Word>, In<Word>>(survey_name, soon, body, graph_.borrow(azimuth), graph_.borrow(range));
      } else {
        graph_.scan(survey_name, soon, band.size() * sources_.offset_bytes(), [=] { body(azimuth, range); });
      }
    }
  }

  /// Widens a window that nearly spans the secondary to whole lines, which are one read, or one copy to a device.
  [[nodiscard]] Box widened(const Box& window) const {
    const Box lines{0, window.y, sources_.secondary.samples(), window.ny};
    return 32 * window.nx > 31 * lines.nx && lines.size() <= most_window_pixels_ ? lines : window;
  }

  void submit_first() {
    const Waiting first = std::move(ahead_.front());
    ahead_.pop_front();
    bytes_ahead_ -= held_bytes(first.tile);
    Survey& survey = *first.survey;
    const auto wait_for_survey = [&] { graph_.wait_until([&] { return survey.unfinished == 0; }); };
    wait_for_survey();

    const Frame& frame = sources_.setting->frame;
    const Box box = shifted(first.tile, -sources_.window.x, -sources_.window.y);
    const Tile<Word> out = out_.tile(graph_, box);
    const auto submit = [&](const Piece& piece) {
      const Box& part = piece.part;
      const Box window = widened(piece.window);
      const Tile<const Word> stored = sources_.secondary.tile(graph_, window);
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
  const Sources& sources_;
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

}  // namespace

Shape result_shape(const Resampling& request) {
  const Box window = checked_window(request);
  return {window.nx, window.ny};
}

struct ResampleJob::Plan {
  Sources sources;
  Output out;
  std::optional<Interferometer> interferometer;
  Banding banding;

  Plan(const Resampling& request, const Sink<Complex>& sink, const InterferogramSinks& interferogram)
      : sources(request),
        out(sink, {sources.window.nx, sources.window.ny}, "resampled image"),
        banding{"sar_resample",
                {sources.window.nx, sources.window.ny},
                request.reference ? request.looks : Looks{},
                request.tile,
                sources.traffic()} {
    if (!sink) throw InputError("the resampled image has nowhere to go: give a sink for it");
    if (!request.reference && (interferogram.fringes || interferogram.coherence))
      throw InputError("an interferogram needs a " + parameter("reference"));
    banding.traffic.add(out);
    if (!request.reference) return;
    interferometer.emplace(*request.reference, sources.window, request.looks, COMPLEX64, false, interferogram)
        .count_into(banding.traffic);
  }
};

ResampleJob::ResampleJob(const Resampling& request, const Sink<Complex>& out, const InterferogramSinks& interferogram)
    : plan_(std::make_shared<const Plan>(request, out, interferogram)) {}

std::vector<Load> ResampleJob::loads() const { return plan_->banding.loads(); }

Forecast ResampleJob::forecast(const Machine& machine) const { return plan_->banding.forecast(machine); }

Index ResampleJob::run(Graph& graph) const {
  const Bands bands(graph, plan_->banding);
  TileSubmitter submitter(graph, plan_->sources, plan_->out, plan_->interferometer);
  bands.for_each([&](const Box& box) { submitter.add(box); });
  return submitter.finish();
}

Index resample(Graph& graph, const Resampling& request, const Sink<Complex>& out,
               const InterferogramSinks& interferogram) {
  std::unique_ptr<const ResampleJob> job;
  graph.ranks().together([&] { job = std::make_unique<ResampleJob>(request, out, interferogram); });
  return job->run(graph);
}

}  // namespace startile::sar
