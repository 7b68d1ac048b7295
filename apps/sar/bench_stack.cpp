// The workload `s1-stack`.
#include <fmt/format.h>

#include <numeric>
#include <startile/apps/sar/baseline/made_up_stack.hpp>
#include <startile/apps/sar/baseline/plain_geometry.hpp>
#include <startile/apps/sar/bench_noise.hpp>
#include <startile/apps/sar/domain.hpp>

namespace startile::bench {

namespace {

constexpr Index stack_secondaries = 8;
constexpr Shape stack_burst{21000, 1500};
constexpr float stack_amplitude = 200;

Shape stack_shape(double scale) { return {side_at(stack_burst.nx, scale), side_at(stack_burst.ny, scale)}; }

/// `pixels` holds the secondaries one after another, `date_stride` pixels apart.
sar::Coregistration stack_request(const Shape& shape, Index tile, const std::uint32_t* pixels, Index date_stride) {
  const MadeUpScene scene;
  const auto date = [&](Index n, double baseline_m) {
    sar::Acquisition acquisition = made_up_acquisition(
        scene, {"a burst", shape.ny, shape.nx, sar::PixelType::complex_int16, pixels + n * date_stride}, baseline_m);
    acquisition.bursts[0].grid.first_time_s += 1e-5 * baseline_m;
    acquisition.bursts[0].grid.range.starting_range_m -= 0.55 * baseline_m;
    acquisition.bursts[0].phases = {.doppler = {.coeffs = {{0.12, -0.16, 0.035}}, .range_norm = 21000},
                                    .azimuth_carrier = burst_carrier()};
    return acquisition;
  };
  sar::Coregistration request{date(0, 0), {}, made_up_dem(scene), false, {}, tile};
  for (Index n = 0; n < stack_secondaries; ++n)
    request.secondaries.push_back(date(n, 37 * static_cast<double>(n) - 130));
  return request;
}

sar::StackSinks stack_sinks(const Shape& shape, std::complex<float>* out, Index date_stride) {
  sar::StackSinks sinks;
  for (Index n = 0; n < stack_secondaries; ++n) sinks.secondaries.push_back({{{out + n * date_stride, shape}}});
  return sinks;
}

class StackTrial {
 public:
  StackTrial(Session& session, const Shape& shape, Index tile)
      : ranks_(session.ranks()),
        shape_(shape),
        pixels_(session.allocate<std::uint32_t>(stack_secondaries * shape.size())),
        out_(session.allocate<std::complex<float>>(stack_secondaries * shape.size())),
        request_(stack_request(shape, tile, pixels_.get(), shape.size())) {
    in_parallel(session, stack_secondaries * shape.ny, [&](Index line) {
      for (Index at = line * shape.nx; at < (line + 1) * shape.nx; ++at) {
        const std::complex<float> value = noise_pixel(at) * stack_amplitude;
        const auto part = [](float real) { return static_cast<std::uint32_t>(static_cast<int>(real)) & 0xffffU; };
        pixels_[at] = part(value.real()) | part(value.imag()) << 16;
        out_[at] = unwritten_pixel;
      }
    });
  }

  void submit(Graph& graph) const {
    sar::CoregisterJob(request_, stack_sinks(shape_, out_.get(), shape_.size())).run(graph);
  }

  /// Returns the worst error in a sample of pixels, as a share of the rms amplitude. Collective, since it also checks
  /// that exactly one rank wrote each of those pixels.
  [[nodiscard]] double error() const {
    const Index pixels = stack_secondaries * shape_.size();
    const Index every = pixels / 200 | 1;
    double worst = 0;
    Index written = 0;
    for (Index at = 0; at < pixels; at += every) {
      const std::complex<double> value = std::exchange(out_[at], unwritten_pixel);
      if (value == std::complex<double>(unwritten_pixel)) continue;
      ++written;
      const Index line = at % shape_.size() / shape_.nx;
      const sar::RadarPlace pixel{static_cast<double>(line), static_cast<double>(at % shape_.nx)};
      const auto expected = plain_coregistered(request_.reference, request_.secondaries[at / shape_.size()], pixel,
                                               plain_ground_point(request_, pixel));
      const double miss = std::abs(value - expected.value_or(0)) / (stack_amplitude * std::sqrt(2.0 / 3));
      worst = std::isnan(miss) ? HUGE_VAL : std::max(worst, miss);
    }
    const std::vector<Index> counts = ranks_.all_gather(written);
    return std::reduce(counts.begin(), counts.end()) == ceil_div(pixels, every) ? worst : HUGE_VAL;
  }

 private:
  Ranks ranks_;
  Shape shape_;
  std::shared_ptr<std::uint32_t[]> pixels_;
  std::shared_ptr<std::complex<float>[]> out_;
  sar::Coregistration request_;
};

}  // namespace

Workload stack_workload() {
  const auto prepare = [](Session& session, double scale, Index tile) {
    const auto trial = std::make_shared<StackTrial>(session, stack_shape(scale), tile);
    return Trial{1e-6 * static_cast<double>(stack_secondaries * stack_shape(scale).size()),
                 [trial](Graph& graph) { trial->submit(graph); }, [trial] { return trial->error(); }};
  };
  const auto forecast = [](const Machine& machine, double scale, Index tile) {
    const std::uint32_t pixel = 0;
    std::complex<float> out;
    const Shape shape = stack_shape(scale);
    return sar::CoregisterJob(stack_request(shape, tile, &pixel, 0), stack_sinks(shape, &out, 0)).forecast(machine);
  };
  return {"s1-stack",
          fmt::format("coregistering {} Sentinel-1 bursts of {} x {} pixels over hills", stack_secondaries,
                      stack_burst.ny, stack_burst.nx),
          "Mpixel/s",
          0.01,
          prepare,
          forecast};
}

}  // namespace startile::bench
