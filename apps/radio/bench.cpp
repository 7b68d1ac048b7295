// A spiral of 64 antennas watches two point sources for four hours.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <startile/apps/radio/baseline/plain_grid.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::bench {

namespace {

constexpr double pi = std::numbers::pi;
using detail::speed_of_light;
constexpr int antennas = 64;
constexpr Index pairs = antennas * (antennas - 1) / 2;
using Complex = std::complex<float>;

struct Spiral {
  const char* name;
  double radius_metres;
  Index times;
  Index channels;
  double lowest_hz;
  Index side;
  double pixel_arcsec;
};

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

struct Source {
  Index x;
  Index y;
  double flux;
};

/// At latitude −30°, for a field at declination −45°.
std::array<double, 3> uvw_of(std::complex<double> east_north, double hour_angle) {
  const double x = east_north.imag() / 2;
  const double z = east_north.imag() * std::numbers::sqrt3 / 2;
  const double e = x * std::cos(hour_angle) - east_north.real() * std::sin(hour_angle);
  return {x * std::sin(hour_angle) + east_north.real() * std::cos(hour_angle), (z + e) / std::numbers::sqrt2,
          (e - z) / std::numbers::sqrt2};
}

/// A spiral at one scale. A smaller one has fewer times and pixels, and a larger one only more times.
struct Sizing {
  Index times;
  radio::Request request;
  radio::Cleaning cleaning;
  std::vector<double> frequencies;
  std::vector<std::complex<double>> spans;

  Sizing(const Spiral& spiral, double scale, Index tile, const Variant& variant)
      : times(std::max<Index>(1, std::llround(static_cast<double>(spiral.times) * scale))) {
    const Index side = std::max<Index>(variant.least_side(), 16 * std::llround(static_cast<double>(spiral.side) / 16 *
                                                                               std::sqrt(std::min(scale, 1.0))));
    const double pixel = spiral.pixel_arcsec * pi / 648000;
    request = {.field = {side, side, -pixel, pixel}, .tile = tile, .method = variant.method};
    cleaning.niter = std::llround(std::clamp(10000 * scale, 1000.0, 10000.0));
    for (Index c = 0; c < spiral.channels; ++c)
      frequencies.push_back(spiral.lowest_hz * (1 + 0.25 * c / spiral.channels));
    const auto antenna = [&](int k) {
      return std::polar(spiral.radius_metres * std::pow((k + 1.0) / antennas, 3), k * pi * (3 - std::sqrt(5.0)));
    };
    for (int p = 0; p < antennas; ++p) {
      for (int q = p + 1; q < antennas; ++q) spans.push_back(antenna(q) - antenna(p));
    }
  }

  [[nodiscard]] std::array<double, 3> uvw(Index row) const {
    const Index time = row / pairs;
    return uvw_of(spans[row % pairs], pi / 3 * ((time + 0.5) / times - 0.5));
  }

  [[nodiscard]] Forecast forecast(const Machine& machine, Step step) const {
    const Index rows = times * pairs;
    std::vector<double> some_uvw;
    for (Index row = 0; row < rows; row += 1 + rows / 4099) std::ranges::copy(uvw(row), std::back_inserter(some_uvw));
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
        channels_(std::ssize(sizing.frequencies)),
        times_(sizing.times),
        side_(sizing.request.field.nx),
        sources_{{{side_ / 2 + side_ / 8, side_ / 2 - side_ / 4, 1}, {side_ / 16, side_ / 2 + 3 * side_ / 8, 0.5}}},
        request_(sizing.request),
        frequencies_(sizing.frequencies),
        cleaning_(sizing.cleaning) {
    const Index first = times_ * pairs * ranks_.rank() / ranks_.size();
    rows_ = times_ * pairs * (ranks_.rank() + 1) / ranks_.size() - first;
    uvw_ = session.allocate<double>(3 * rows_);
    visibilities_ = session.allocate<Complex>(rows_ * channels_);
    pixels_ = session.allocate<float>(side_ * side_);

    in_parallel(session, rows_, [&](Index row) {
      const auto uvw = sizing.uvw(first + row);
      std::copy(uvw.begin(), uvw.end(), &uvw_[3 * row]);
      if (step_ != Step::predict) std::copy_n(sky_of(row).begin(), channels_, &visibilities_[row * channels_]);
    });
    std::fill_n(pixels_.get(), side_ * side_, 0);
    for (const Source& source : sources_) pixels_[source.y * side_ + source.x] = static_cast<float>(source.flux);
    if (step_ == Step::clean) expected_.assign(sources_.begin(), sources_.end());
    if (step_ == Step::image || step_ == Step::plain_grid) sum_directly(session);
    if (step_ == Step::plain_grid) plain_.emplace(request_, baselines());
  }

  [[nodiscard]] double samples() const { return static_cast<double>(times_ * pairs * channels_); }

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
      const std::vector<std::complex<double>> sky = sky_of(row);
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
    return {{uvw_.get(), {3, rows_}}, {frequencies_.data(), {channels_}}};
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

  /// Calls `visit(channel, exp(2πi (ul + vm + w(n − 1))))`. The channels are evenly spaced.
  template <class Visit>
  void for_each_phase(Index row, const Source& pixel, Visit visit) const {
    const double l = (static_cast<double>(pixel.x) - 0.5 * side_) * request_.field.dl;
    const double m = (static_cast<double>(pixel.y) - 0.5 * side_) * request_.field.dm;
    const double* uvw = &uvw_[3 * row];
    const double per_hz =
        2 * pi * (uvw[0] * l + uvw[1] * m + uvw[2] * (std::sqrt(1 - l * l - m * m) - 1)) / speed_of_light;
    const std::complex<double> step = std::polar(1.0, per_hz * (frequencies_[1] - frequencies_[0]));
    std::complex<double> phase = std::polar(1.0, per_hz * frequencies_[0]);
    for (Index c = 0; c < channels_; ++c, phase *= step) visit(c, phase);
  }

  [[nodiscard]] std::vector<std::complex<double>> sky_of(Index row) const {
    std::vector<std::complex<double>> sky(channels_);
    for (const Source& source : sources_) {
      for_each_phase(row, source, [&](Index c, std::complex<double> phase) { sky[c] += source.flux * phase; });
    }
    return sky;
  }

  void sum_directly(Session& session) {
    expected_ = {sources_[0], sources_[1], {0, 0, 0}, {side_ - 1, side_ - 1, 0}};
    for (Source& pixel : expected_) {
      std::vector<double> sums(rows_);
      in_parallel(session, rows_, [&](Index row) {
        const Complex* own = &visibilities_[row * channels_];
        for_each_phase(row, pixel, [&](Index c, std::complex<double> phase) {
          sums[row] += own[c].real() * phase.real() + own[c].imag() * phase.imag();
        });
      });
      pixel.flux = 0;
      for (const double part : ranks_.all_gather(std::reduce(sums.begin(), sums.end()))) pixel.flux += part;
    }
  }

  Ranks ranks_;
  Step step_;
  Index channels_;
  Index times_;
  Index side_;
  std::array<Source, 2> sources_;
  radio::Request request_;
  std::vector<double> frequencies_;
  Index rows_ = 0;
  std::shared_ptr<double[]> uvw_;
  std::shared_ptr<Complex[]> visibilities_;
  std::shared_ptr<float[]> pixels_;
  std::vector<Source> expected_;
  radio::Cleaning cleaning_;
  radio::SkyModel model_;
  std::optional<PlainGrid> plain_;
};

/// Every rank has rows from all through the observation.
Skeleton skeleton_of(const Sizing& sizing, int ranks) {
  const Index rows = std::max<Index>(1, sizing.times / ranks) * pairs;
  const auto uvw = std::make_shared<std::vector<double>>();
  for (Index row = 0; row < rows; ++row) {
    const std::array<double, 3> own = sizing.uvw(row / pairs * ranks * pairs + row % pairs);
    uvw->insert(uvw->end(), own.begin(), own.end());
  }
  const radio::Field& field = sizing.request.field;
  const Shape shape{std::ssize(sizing.frequencies), rows};
  const std::shared_ptr<void> memory =
      blank_memory(8 * static_cast<double>(std::max(shape.size(), field.nx * field.ny)));
  const auto submit = [=](Graph& graph) {
    radio::image<float>(graph, sizing.request, {{uvw->data(), {3, rows}}, {sizing.frequencies.data(), {shape.nx}}},
                        {static_cast<const Complex*>(memory.get()), shape},
                        {static_cast<float*>(memory.get()), {field.nx, field.ny}});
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
  constexpr std::array spirals{Spiral{"spiral-1k", 1000, 64, 32, 1e9, 1024, 8},
                               Spiral{"spiral-4k", 4000, 512, 64, 1e9, 4096, 2},
                               Spiral{"spiral-wide", 8000, 128, 64, 120e6, 4096, 8}};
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
  return workloads;
}

}  // namespace startile::bench
