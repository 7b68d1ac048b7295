#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <startile/apps/sar/baseline/plain_resample.hpp>
#include <startile/apps/sar/bench_noise.hpp>
#include <startile/apps/sar/domain.hpp>

namespace startile::bench {

namespace {

using Complex = std::complex<float>;

struct Scene {
  const char* name;
  const char* kind;
  Index lines;
  Index samples;
  /// Offsets are a constant, and multiples of the way down, the way across and a ripple.
  std::array<double, 4> azimuth;
  std::array<double, 4> range;
  sar::RangeGeometry geometry;
  std::vector<double> doppler;
  sar::Polynomial carrier;
};

sar::Resampling request_of(const Scene& scene, Index lines, Index samples, Index tile,
                           const std::array<const void*, 3>& data) {
  return {.secondary = {"the secondary", lines, samples, sar::PixelType::complex64, data[0]},
          .lines = lines,
          .samples = samples,
          .azimuth_offsets = sar::Raster{"the azimuth offsets", lines, samples, sar::PixelType::float32, data[1]},
          .range_offsets = sar::Raster{"the range offsets", lines, samples, sar::PixelType::float32, data[2]},
          .parameters = {.doppler = {.coeffs = {scene.doppler}, .range_norm = static_cast<double>(scene.samples)},
                         .azimuth_carrier = scene.carrier,
                         .flattening = sar::Flattening{scene.geometry, scene.geometry}},
          .tile = tile};
}

class SceneTrial {
 public:
  SceneTrial(const Scene& scene, Session& session, Index lines, Index samples, Index tile)
      : ranks_(session.ranks()),
        secondary_(session.allocate<Complex>(lines * samples)),
        azimuth_(session.allocate<float>(lines * samples)),
        range_(session.allocate<float>(lines * samples)),
        out_(session.allocate<Complex>(lines * samples)) {
    constexpr double turn = 2 * std::numbers::pi;
    std::vector<double> ripple(samples);
    for (Index j = 0; j < samples; ++j) ripple[j] = std::cos(turn * static_cast<double>(j) / 523);
    in_parallel(session, lines, [&](Index i) {
      const double u = static_cast<double>(i) / static_cast<double>(lines);
      const double swell = std::sin(turn * static_cast<double>(i) / 311);
      for (Index j = 0, at = i * samples; j < samples; ++j, ++at) {
        const double v = static_cast<double>(j) / static_cast<double>(samples);
        const auto offset = [&](const std::array<double, 4>& c) {
          return c[0] + c[1] * u + c[2] * v + c[3] * swell * ripple[j];
        };
        secondary_[at] = noise_pixel(at);
        azimuth_[at] = static_cast<float>(offset(scene.azimuth));
        range_[at] = static_cast<float>(offset(scene.range));
        out_[at] = unwritten_pixel;
      }
    });
    request_ = request_of(scene, lines, samples, tile, {secondary_.get(), azimuth_.get(), range_.get()});
  }

  void submit(Graph& graph) const {
    sar::resample(graph, request_, {{out_.get(), {request_.samples, request_.lines}}});
  }

  /// Returns the worst error in a sample of pixels, as a share of the rms amplitude. Collective, since it also checks
  /// that exactly one rank wrote each of those pixels.
  [[nodiscard]] double error() const {
    const Index pixels = request_.lines * request_.samples;
    const Index every = pixels / 1000 | 1;
    double worst = 0;
    Index written = 0;
    for (Index at = 0; at < pixels; at += every) {
      const Complex value = std::exchange(out_[at], unwritten_pixel);
      if (value == unwritten_pixel) continue;
      ++written;
      const auto expected = plain_resampled(request_, at / request_.samples, at % request_.samples);
      const double miss = std::abs(std::complex<double>(value) - expected.value_or(0)) / std::sqrt(2.0 / 3);
      worst = std::isnan(miss) ? HUGE_VAL : std::max(worst, miss);
    }
    const std::vector<Index> counts = ranks_.all_gather(written);
    return std::reduce(counts.begin(), counts.end()) == ceil_div(pixels, every) ? worst : HUGE_VAL;
  }

 private:
  Ranks ranks_;
  std::shared_ptr<Complex[]> secondary_;
  std::shared_ptr<float[]> azimuth_;
  std::shared_ptr<float[]> range_;
  std::shared_ptr<Complex[]> out_;
  sar::Resampling request_;
};

Workload workload_of(const Scene& scene) {
  const auto prepare = [scene](Session& session, double scale, Index tile) {
    const auto side = [&](Index whole) { return side_at(whole, scale); };
    const auto trial = std::make_shared<SceneTrial>(scene, session, side(scene.lines), side(scene.samples), tile);
    return Trial{1e-6 * static_cast<double>(side(scene.lines) * side(scene.samples)),
                 [trial](Graph& graph) { trial->submit(graph); }, [trial] { return trial->error(); }};
  };
  const auto forecast = [scene](const Machine& machine, double scale, Index tile) {
    Complex unused;
    const sar::Resampling request = request_of(scene, side_at(scene.lines, scale), side_at(scene.samples, scale), tile,
                                               {&unused, &unused, &unused});
    return sar::ResampleJob(request, {{&unused, {request.samples, request.lines}}}).forecast(machine);
  };
  const auto skeleton = [scene](double scale, Index tile, int) {
    const Shape shape{side_at(scene.samples, scale), side_at(scene.lines, scale)};
    const std::shared_ptr<void> memory = blank_memory(8 * static_cast<double>(shape.size()));
    const auto submit = [=](Graph& graph) {
      sar::resample(graph, request_of(scene, shape.ny, shape.nx, tile, {memory.get(), memory.get(), memory.get()}),
                    {{static_cast<Complex*>(memory.get()), shape}});
    };
    return Skeleton{submit, {"sar_extent"}};
  };
  return {scene.name, fmt::format("resampling {} of {} x {} pixels, flattened", scene.kind, scene.lines, scene.samples),
          "Mpixel/s", 1e-4,
          prepare,    forecast,
          {},         skeleton};
}

}  // namespace

std::vector<Workload> sar_workloads() {
  return {workload_of({"s1-burst",
                       "a Sentinel-1 burst",
                       1500,
                       21000,
                       {-0.5, 0.1, 0.08, 0.002},
                       {36.4, 0, 6, 0.3},
                       {0.05546576, 0, 2.329562},
                       {0.12, -0.16, 0.035},
                       burst_carrier()}),
          workload_of({"stripmap",
                       "a stripmap frame",
                       16384,
                       16384,
                       {-120.3, 9, 4, 0.05},
                       {-45.7, 3, 80, 2},
                       {0.238404, 0, 6.245676},
                       {0.9, -0.2, 0.03},
                       {}}),
          stack_workload()};
}

}  // namespace startile::bench
