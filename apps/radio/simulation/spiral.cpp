#include <algorithm>
#include <cmath>
#include <numbers>
#include <startile/apps/cli/workloads/splitmix.hpp>
#include <startile/apps/radio/simulation/spiral.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <stdexcept>
#include <string>

namespace startile::bench {

namespace {

constexpr double pi = std::numbers::pi;
using startile::detail::speed_of_light;

constexpr std::array spirals{Spiral{"spiral-1k", 1000, 64, 32, 1e9, 1024, 8},
                             Spiral{"spiral-4k", 4000, 512, 64, 1e9, 4096, 2},
                             Spiral{"spiral-wide", 8000, 128, 64, 120e6, 4096, 8},
                             Spiral{"spiral-512-wideband", 4000, 16, 16, 1e9, 512, 2, true},
                             Spiral{"spiral-4k-wideband", 4000, 512, 64, 1e9, 4096, 2, true},
                             Spiral{"spiral-10k-wideband", 6000, 776, 64, 1e9, 10240, 1.1, true, 500}};

/// Returns the `count`th of a sequence of complex numbers whose two parts are independent, with unit normal variance.
std::complex<double> normal_pair(Index count) {
  const std::uint64_t bits = splitmix(static_cast<std::uint64_t>(count) * splitmix_step);
  const auto uniform = [](std::uint64_t half) { return (static_cast<float>(half & 0xffffff) + 1) / 0x1p24F; };
  return std::polar(std::sqrt(-2 * std::log(uniform(bits))), 2 * std::numbers::pi_v<float> * uniform(bits >> 32));
}

}  // namespace

Spiral Spiral::scaled(double scale, Index least_side) const {
  Spiral result = *this;
  result.times = std::max<Index>(1, std::llround(static_cast<double>(times) * scale));
  result.side =
      std::max<Index>(least_side, 16 * std::llround(static_cast<double>(side) / 16 * std::sqrt(std::min(scale, 1.0))));
  return result;
}

std::string spiral_names() {
  std::string known;
  for (const Spiral& spiral : spirals) known.append(known.empty() ? "" : ", ").append(spiral.name);
  return known;
}

const Spiral& spiral_named(std::string_view name) {
  for (const Spiral& spiral : spirals) {
    if (name == spiral.name) return spiral;
  }
  throw std::invalid_argument("the observation must be one of " + spiral_names());
}

SpiralObservation::SpiralObservation(const Spiral& spiral) : spiral_(spiral) {
  for (Index c = 0; c < spiral.channels; ++c) {
    frequencies_hz_.push_back(spiral.lowest_hz * (1 + 0.25 * c / spiral.channels));
    factors_.push_back(spectrum(frequencies_hz_.back()));
  }
  const auto place = [&](int k) {
    return std::polar(spiral.radius_metres * std::pow((k + 1.0) / antennas, 3), k * pi * (3 - std::sqrt(5.0)));
  };
  for (int p = 0; p < antennas; ++p) {
    for (int q = p + 1; q < antennas; ++q) {
      pairs_.push_back({p, q});
      spans_.push_back(place(q) - place(p));
    }
  }

  const Index side = spiral.side;
  sources_ = {{side / 2 + side / 8, side / 2 - side / 4, 1}, {side / 16, side / 2 + 3 * side / 8, 0.5}};
  // In an image of under 512 pixels the Gaussian shrinks too, so that its components stay clear of the edges.
  const double width = 40 * std::min(1.0, static_cast<double>(side) / 512);
  if (spiral.is_wideband) sources_.push_back({side / 2, side / 2, 5, width});
  for (Index k = 0; k < spiral.faint_sources; ++k) {
    const std::uint64_t bits = splitmix(k);
    const auto inside = [&](std::uint64_t half) {
      return side / 32 + static_cast<Index>(half & 0xffffffff) % (side - side / 16);
    };
    sources_.push_back({inside(bits), inside(bits >> 32), 1 / (static_cast<double>(k) + 3)});
  }
}

double SpiralObservation::pixel() const { return spiral_.pixel_arcsec * pi / 648000; }

double SpiralObservation::spectrum(double hz) const {
  return spiral_.is_wideband ? std::pow(hz / spiral_.lowest_hz, -0.7) : 1;
}

std::array<double, 3> SpiralObservation::uvw_metres(Index row) const {
  const Index time = row / pairs;
  const double hour_angle = pi / 3 * ((time + 0.5) / spiral_.times - 0.5);
  const std::complex<double> span = spans_[row % pairs];
  const double x = span.imag() / 2;
  const double z = span.imag() * std::numbers::sqrt3 / 2;
  const double e = x * std::cos(hour_angle) - span.real() * std::sin(hour_angle);
  return {x * std::sin(hour_angle) + span.real() * std::cos(hour_angle), (z + e) / std::numbers::sqrt2,
          (e - z) / std::numbers::sqrt2};
}

void SpiralObservation::add_source(const Source& source, const std::array<double, 3>& uvw,
                                   std::complex<double>* values) const {
  const double l = (0.5 * spiral_.side - static_cast<double>(source.x)) * pixel();
  const double m = (static_cast<double>(source.y) - 0.5 * spiral_.side) * pixel();
  const double per_hz =
      2 * pi * (uvw[0] * l + uvw[1] * m + uvw[2] * (std::sqrt(1 - l * l - m * m) - 1)) / speed_of_light;
  const double fading = std::pow(pi * source.width * pixel() / speed_of_light, 2) *
                        (uvw[0] * uvw[0] + uvw[1] * uvw[1]) / (4 * std::numbers::ln2);
  const std::complex<double> step = std::polar(1.0, per_hz * (frequencies_hz_[1] - frequencies_hz_[0]));
  std::complex<double> value = source.flux * std::polar(1.0, per_hz * frequencies_hz_[0]);
  for (Index c = 0; c < spiral_.channels; ++c, value *= step)
    values[c] += source.width > 0 ? value * std::exp(-fading * frequencies_hz_[c] * frequencies_hz_[c]) : value;
}

std::vector<std::complex<double>> SpiralObservation::visibilities(Index row) const {
  const std::array<double, 3> uvw = uvw_metres(row);
  std::vector<std::complex<double>> values(spiral_.channels);
  for (const Source& source : sources_) add_source(source, uvw, values.data());
  for (Index c = 0; c < spiral_.channels && spiral_.is_wideband; ++c)
    values[c] = factors_[c] * values[c] + noise() * normal_pair(row * spiral_.channels + c);
  return values;
}

}  // namespace startile::bench
