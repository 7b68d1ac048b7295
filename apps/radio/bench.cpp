// The workloads that image, predict or clean two point sources, on arrays.
#include <fmt/format.h>

#include <cmath>
#include <numeric>
#include <startile/apps/radio/baseline/plain_grid.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/radio/simulation/spiral.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::bench {

namespace {

constexpr Index pairs = SpiralObservation::pairs;
using Complex = std::complex<float>;

enum class Step { image, predict, clean, plain_grid };

struct Variant {
  const char* ending;
  Step step;
  radio::Method method;
  const char* description;  ///< After the visibilities; it takes the image's side.
  double tolerance;

  /// CLEAN must resolve the sources, and the plain loop's kernels must stay off the grid's edge.
  [[nodiscard]] Index least_side() const { return step == Step::clean || step == Step::plain_grid ? 128 : 16; }
};

/// A spiral at one scale, with the settings of its job.
struct Sizing {
  SpiralObservation observation;
  radio::Request request;
  radio::Cleaning cleaning;

  Sizing(const Spiral& spiral, double scale, Index tile, const Variant& variant)
      : observation(spiral.scaled(scale, variant.least_side())) {
    const Index side = observation.spiral().side;
    request = {
        .field = {side, side, -observation.pixel(), observation.pixel()}, .tile = tile, .method = variant.method};
    cleaning.niter = std::llround(std::clamp(10000 * scale, 1000.0, 10000.0));
  }

  [[nodiscard]] Forecast forecast(const Machine& machine, Step step) const {
    const Index rows = observation.rows();
    const std::vector<double>& frequencies = observation.frequencies_hz();
    std::vector<double> some_uvw;
    for (Index row = 0; row < rows; row += 1 + rows / 4099)
      std::ranges::copy(observation.uvw_metres(row), std::back_inserter(some_uvw));
    const Shape shape{std::ssize(frequencies), std::ssize(some_uvw) / 3};
    const radio::Baselines<float> baselines{{some_uvw.data(), {3, shape.ny}}, {frequencies.data(), {shape.nx}}};
    if (step == Step::clean)
      return radio::CleanJob<float>(request, baselines, {}, cleaning, {}).forecast(machine, rows);
    if (step != Step::predict) return radio::ImageJob<float>(request, baselines, {}, {}).forecast(machine, rows);
    const Shape image{request.field.nx, request.field.ny};
    return radio::PredictJob<float>(request, baselines, {nullptr, image}, {nullptr, shape}).forecast(machine, rows);
  }
};

class SpiralTrial {
 public:
  SpiralTrial(Session& session, const Sizing& sizing, Step step)
      : ranks_(session.ranks()),
        step_(step),
        observation_(sizing.observation),
        channels_(observation_.spiral().channels),
        side_(sizing.request.field.nx),
        request_(sizing.request),
        cleaning_(sizing.cleaning),
        first_(observation_.rows() * ranks_.rank() / ranks_.size()),
        rows_(observation_.rows() * (ranks_.rank() + 1) / ranks_.size() - first_) {
    uvw_ = session.allocate<double>(3 * rows_);
    visibilities_ = session.allocate<Complex>(rows_ * channels_);
    pixels_ = session.allocate<float>(side_ * side_);

    in_parallel(session, rows_, [&](Index row) {
      const auto uvw = observation_.uvw_metres(first_ + row);
      std::copy(uvw.begin(), uvw.end(), &uvw_[3 * row]);
      if (step_ != Step::predict)
        std::copy_n(observation_.visibilities(first_ + row).begin(), channels_, &visibilities_[row * channels_]);
    });
    std::fill_n(pixels_.get(), side_ * side_, 0);
    const std::vector<Source>& sources = observation_.sources();
    for (const Source& source : sources) pixels_[source.y * side_ + source.x] = static_cast<float>(source.flux);
    if (step_ == Step::clean) expected_ = sources;
    if (step_ == Step::image || step_ == Step::plain_grid) sum_directly(session);
    if (step_ == Step::plain_grid) plain_.emplace(request_, baselines());
  }

  [[nodiscard]] double samples() const { return static_cast<double>(observation_.rows() * channels_); }

  void submit(Graph& graph) {
    const In<Complex> given{visibilities_.get(), {channels_, rows_}};
    const View<float> image{pixels_.get(), {side_, side_}};
    if (step_ == Step::image) radio::image<float>(graph, request_, baselines(), given, image);
    if (step_ == Step::predict)
      radio::predict<float>(graph, request_, baselines(), {image.data, image.shape},
                            {visibilities_.get(), given.shape});
    if (step_ == Step::clean)
      model_ = radio::clean<float>(graph, request_, baselines(), given, cleaning_, {.residual = radio::store_in(image)})
                   .cleaned.model;
    if (plain_) plain_->submit(graph, given);
  }

  /// Relative, over some rows; over the sources' pixels and two corners; or over the sources' fluxes.
  [[nodiscard]] double error() {
    double missed = 0;
    double norm = 0;
    for (Index row = 0; step_ == Step::predict && row < rows_; row += 1 + rows_ / 997) {
      const std::vector<std::complex<double>> sky = observation_.visibilities(first_ + row);
      for (Index c = 0; c < channels_; ++c) {
        // The NaN keeps the next run from passing on this one's values.
        missed += std::norm(std::complex<double>(std::exchange(visibilities_[row * channels_ + c], NAN)) - sky[c]);
        norm += std::norm(sky[c]);
      }
    }
    for (const Source& pixel : expected_) {
      const double value = found(pixel);
      missed += ranks_.is_root() ? std::pow(value - pixel.flux, 2) : 0;
      norm += pixel.flux * pixel.flux;
    }
    return std::isnan(missed) ? HUGE_VAL : missed > 0 ? std::sqrt(missed / norm) : 0;
  }

 private:
  [[nodiscard]] radio::Baselines<float> baselines() const {
    return {{uvw_.get(), {3, rows_}}, {observation_.frequencies_hz().data(), {channels_}}};
  }

  /// Collective.
  double found(const Source& pixel) {
    double sum = 0;
    if (plain_) {
      for (const double part : ranks_.all_gather(plain_->pixel(pixel.x, pixel.y))) sum += part;
      return sum;
    }
    if (step_ != Step::clean) return std::exchange(pixels_[pixel.y * side_ + pixel.x], NAN);
    for (const auto& [at, flux] : model_.layers.at(0).components)
      sum += std::hypot(at % side_ - pixel.x, at / side_ - pixel.y) <= 4 ? flux : 0;
    return sum;
  }

  void sum_directly(Session& session) {
    expected_ = observation_.sources();
    expected_.insert(expected_.end(), {{0, 0, 0}, {side_ - 1, side_ - 1, 0}});
    for (Source& pixel : expected_) {
      std::vector<double> sums(rows_);
      in_parallel(session, rows_, [&](Index row) {
        const Complex* own = &visibilities_[row * channels_];
        std::vector<std::complex<double>> phases(channels_);
        observation_.add_source({pixel.x, pixel.y, 1}, observation_.uvw_metres(first_ + row), phases.data());
        for (Index c = 0; c < channels_; ++c)
          sums[row] += own[c].real() * phases[c].real() + own[c].imag() * phases[c].imag();
      });
      pixel.flux = 0;
      for (const double part : ranks_.all_gather(std::reduce(sums.begin(), sums.end()))) pixel.flux += part;
    }
  }

  Ranks ranks_;
  Step step_;
  SpiralObservation observation_;
  Index channels_;
  Index side_;
  radio::Request request_;
  radio::Cleaning cleaning_;
  Index first_;  // This rank's first row.
  Index rows_;
  std::shared_ptr<double[]> uvw_;
  std::shared_ptr<Complex[]> visibilities_;
  std::shared_ptr<float[]> pixels_;
  std::vector<Source> expected_;
  radio::SkyModel model_;
  std::optional<PlainGrid> plain_;
};

/// Every rank has rows from all through the observation.
Skeleton skeleton_of(const Sizing& sizing, int ranks) {
  const Index rows = std::max<Index>(1, sizing.observation.spiral().times / ranks) * pairs;
  const auto uvw = std::make_shared<std::vector<double>>();
  for (Index row = 0; row < rows; ++row) {
    const std::array<double, 3> own = sizing.observation.uvw_metres(row / pairs * ranks * pairs + row % pairs);
    uvw->insert(uvw->end(), own.begin(), own.end());
  }
  const radio::Field& field = sizing.request.field;
  const Shape shape{sizing.observation.spiral().channels, rows};
  const std::shared_ptr<void> memory =
      blank_memory(8 * static_cast<double>(std::max(shape.size(), field.nx * field.ny)));
  const auto submit = [=](Graph& graph) {
    radio::image<float>(
        graph, sizing.request, {{uvw->data(), {3, rows}}, {sizing.observation.frequencies_hz().data(), {shape.nx}}},
        {static_cast<const Complex*>(memory.get()), shape}, {static_cast<float*>(memory.get()), {field.nx, field.ny}});
  };
  return {submit, {"radio_scan", "radio_sort", "radio_list"}};
}

Workload workload_of(const Spiral& spiral, const Variant& variant) {
  const auto prepare = [spiral, variant](Session& session, double scale, Index tile) {
    const auto trial = std::make_shared<SpiralTrial>(session, Sizing(spiral, scale, tile, variant), variant.step);
    return Trial{1e-6 * trial->samples(), [trial](Graph& graph) { trial->submit(graph); },
                 [trial] { return trial->error(); }};
  };
  return {
      std::string(spiral.name) + variant.ending,
      fmt::format("{:.3g} million visibilities ", 1e-6 * static_cast<double>(spiral.times * pairs * spiral.channels)) +
          fmt::format(fmt::runtime(variant.description), spiral.side),
      "Mvis/s",
      variant.tolerance,
      prepare,
      [spiral, variant](const Machine& machine, double scale, Index tile) {
        return Sizing(spiral, scale, tile, variant).forecast(machine, variant.step);
      }};
}

}  // namespace

std::vector<Workload> radio_workloads() {
  using radio::Method;
  const std::array spirals{spiral_named("spiral-1k"), spiral_named("spiral-4k"), spiral_named("spiral-wide")};
  std::vector<Workload> workloads;
  for (const Spiral& spiral : spirals) {
    workloads.push_back(
        workload_of(spiral, {"", Step::image, Method::wstack, "to {0} x {0} pixels, by w-stacking to 1e-5", 1e-5}));
    workloads.back().skeleton = [spiral](double scale, Index tile, int ranks) {
      return skeleton_of(Sizing(spiral, scale, tile, {"", Step::image, Method::wstack, "", 0}), ranks);
    };
    workloads.push_back(workload_of(
        spiral, {"-predict", Step::predict, Method::wstack, "from {0} x {0} pixels, by w-stacking to 1e-5", 1e-5}));
  }
  for (const Variant& variant :
       {Variant{"-wproj", Step::image, Method::wproj, "to {0} x {0} pixels, by w-projection", 0.015},
        Variant{"-wproj-predict", Step::predict, Method::wproj, "from {0} x {0} pixels, by w-projection", 0.05},
        Variant{"-wproj-plain", Step::plain_grid, Method::wproj,
                "onto the grid for {0} x {0} pixels, by the plain loop", 0.015},
        Variant{"-clean", Step::clean, Method::wstack, "to {0} x {0} pixels, cleaned with 10000 components", 0.01}}) {
    workloads.push_back(workload_of(spirals[0], variant));
  }
  workloads.push_back(wideband_workload());
  return workloads;
}

}  // namespace startile::bench
