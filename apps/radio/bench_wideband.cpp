// The workload that cleans a wide band at many scales, with the job and the settings of oxkat's line for WSClean.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/radio/simulation/spiral.hpp>
#include <startile/tasks/radio/imaging.hpp>

namespace startile::bench {

namespace {

using Complex = std::complex<float>;
constexpr Index channels_out = 8;
constexpr Index least_side = 128;

radio::Request request_for(const SpiralObservation& observation, Index tile) {
  const Index side = observation.spiral().side;
  return {.field = {side, side, -observation.pixel(), observation.pixel()}, .epsilon = 1e-4, .tile = tile};
}

/// The line gives `-save-source-list`, which makes the shape Gaussian. What it leaves out has WSClean's default.
radio::Imaging oxkats_settings() {
  return {
      .weighting = {.weight = radio::Weighting::Scheme::briggs, .robust = -0.3, .rank_filter = 3, .mf_weighting = true},
      .cleaning = {.niter = 80000,
                   .gain = 0.15,
                   .mgain = 0.9,
                   .nmiter = 12,
                   .threshold = 1e-6,
                   .auto_threshold = 1,
                   .auto_mask = 4,
                   .multiscale = radio::Multiscale{.shape = radio::ScaleShape::gaussian},
                   .local_rms = radio::LocalRms{},
                   .join_channels = true,
                   .fit_spectral_pol = 4}};
}

/// A window for forecasts, which computes its coordinates and has no visibilities.
class CoordinatesOnly final : public radio::SpectralWindow {
 public:
  explicit CoordinatesOnly(const SpiralObservation& observation) : observation_(observation) {
    rows = observation.rows();
    frequencies_hz = observation.frequencies_hz();
    widths_hz.resize(frequencies_hz.size());
    correlations = {1};
  }

  void read_uvw(Index first_row, Index count, double* uvw) override {
    for (Index row = 0; row < count; ++row) std::ranges::copy(observation_.uvw_metres(first_row + row), uvw + 3 * row);
  }
  void read(const Box& /*box*/, const radio::RawRows& /*raw*/) override {
    throw std::logic_error("a forecast reads no visibilities");
  }

 private:
  SpiralObservation observation_;
};

/// Returns the flux that the sky has in these pixels, at the lowest frequency.
double true_flux(const std::vector<Source>& sources, const Box& box) {
  double flux = 0;
  for (const Source& source : sources) {
    const double per_pixel = 2 * std::sqrt(std::numbers::ln2) / std::max(source.width, 1e-3);
    const auto share = [&](Index first, Index count) {
      const double edge = static_cast<double>(first) - 0.5;
      return (std::erf((edge + static_cast<double>(count)) * per_pixel) - std::erf(edge * per_pixel)) / 2;
    };
    flux += source.flux * share(box.x - source.x, box.nx) * share(box.y - source.y, box.ny);
  }
  return flux;
}

double model_flux(const radio::SkyModel& model, Index side, const Box& box) {
  std::vector<double> pixels(side * box.ny);
  const View<double> rows{pixels.data(), {side, box.ny}};
  radio::image_of(model, {side, side}).read({0, box.y, side, box.ny}, rows);
  double flux = 0;
  for (Index k = 0; k < box.size(); ++k) flux += rows(box.x + k % box.nx, k / box.nx);
  return flux;
}

/// Every rank holds all the data, as it would see all of a Measurement Set.
class WidebandTrial {
 public:
  WidebandTrial(Session& session, const Spiral& spiral, Index tile)
      : observation_(spiral),
        request_(request_for(observation_, tile)),
        uvw_(session.allocate<double>(3 * observation_.rows())),
        visibilities_(session.allocate<Complex>(observation_.rows() * spiral.channels)) {
    const Index rows = observation_.rows();
    in_parallel(session, rows, [&](Index row) {
      std::ranges::copy(observation_.uvw_metres(row), &uvw_[3 * row]);
      std::copy_n(observation_.visibilities(row).begin(), spiral.channels, &visibilities_[row * spiral.channels]);
    });
    const radio::Band band =
        radio::band_of<float>({{uvw_.get(), {3, rows}}, {observation_.frequencies_hz().data(), {spiral.channels}}},
                              {visibilities_.get(), {spiral.channels, rows}});
    channels_ = radio::group_channels({band}, channels_out);
    const auto image = [&] {
      pixels_.push_back(session.allocate<float>(spiral.side * spiral.side));
      return radio::store_in(View<float>{pixels_.back().get(), {spiral.side, spiral.side}});
    };
    for (Index k = 0; k < channels_out; ++k) images_.push_back({image(), image(), image()});
  }

  void submit(Graph& graph) {
    radio::Imaging imaging = oxkats_settings();
    imaging.open_images = [this] { return images_; };
    result_ = radio::ObservationImageJob(request_, channels_, imaging).run(graph);
  }

  /// Returns the worst error in a channel's model of the flux around a source, as a share of that flux plus 0.2 Jy.
  [[nodiscard]] double error() const {
    const Index side = request_.field.nx;
    double worst = 0;
    for (const Source& source : observation_.sources()) {
      const Index reach = 8 + std::llround(source.width);
      const Box box{source.x - reach, source.y - reach, 2 * reach + 1, 2 * reach + 1};
      for (Index k = 0; k < channels_out; ++k) {
        const double expected =
            true_flux(observation_.sources(), box) * observation_.spectrum(channels_[k].centre_hz());
        const double found = model_flux(result_.outcomes.at(k).cleaned.model, side, box);
        worst = std::isnan(found) ? HUGE_VAL : std::max(worst, std::abs(found - expected) / (expected + 0.2));
      }
    }
    return worst;
  }

  [[nodiscard]] const radio::ImagingResult& result() const { return result_; }

 private:
  SpiralObservation observation_;
  radio::Request request_;
  std::shared_ptr<double[]> uvw_;
  std::shared_ptr<Complex[]> visibilities_;
  std::vector<radio::ChannelGroup> channels_;
  std::vector<std::shared_ptr<float[]>> pixels_;
  std::vector<radio::ImageSet> images_;
  radio::ImagingResult result_;
};

std::vector<std::pair<std::string, double>> figures_of(const radio::ImagingResult& result, bool is_full_size) {
  const auto cycles = static_cast<double>(result.major_cycles);
  const auto rounds = static_cast<double>(result.rounds);
  const auto components = static_cast<double>(result.components);
  std::vector<std::pair<std::string, double>> figures{
      {"major_cycles", cycles}, {"rounds", rounds}, {"components", components}};
  // docs/bench.md derives these costs.
  if (is_full_size) figures.emplace_back("h100_bound", 0.24 * (cycles + 1) + 5.4e-3 * rounds + 1e-5 * components);
  return figures;
}

}  // namespace

Workload wideband_workload() {
  const Spiral spiral = spiral_named("spiral-4k-wideband");
  const auto millions = [](const Spiral& own) {
    return 1e-6 * static_cast<double>(own.times * SpiralObservation::pairs * own.channels);
  };
  const auto prepare = [=](Session& session, double scale, Index tile) {
    const Spiral own = spiral.scaled(scale, least_side);
    const auto trial = std::make_shared<WidebandTrial>(session, own, tile);
    return Trial{.amount = millions(own),
                 .submit = [trial](Graph& graph) { trial->submit(graph); },
                 .error = [trial] { return trial->error(); },
                 .figures = [trial, scale] { return figures_of(trial->result(), scale == 1); }};
  };
  const auto forecast = [spiral](const Machine& machine, double scale, Index tile) {
    const SpiralObservation observation(spiral.scaled(scale, least_side));
    const radio::Band band{std::make_shared<CoordinatesOnly>(observation), 0, spiral.channels};
    return radio::ObservationImageJob(request_for(observation, tile), radio::group_channels({band}, channels_out),
                                      oxkats_settings())
        .forecast(machine);
  };
  return {spiral.name,
          fmt::format("{0:.3g} million visibilities to {1} x {1} pixels in {2} joined channels, by multiscale CLEAN",
                      millions(spiral), spiral.side, channels_out),
          "Mvis/s",
          0.1,
          prepare,
          forecast};
}

}  // namespace startile::bench
