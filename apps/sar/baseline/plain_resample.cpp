#include <array>
#include <cmath>
#include <cstring>
#include <numbers>
#include <startile/apps/sar/baseline/plain_resample.hpp>

namespace startile::bench {

namespace {

constexpr double pi = std::numbers::pi;

double half_value(std::uint16_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double size = exponent == 31  ? (fraction == 0 ? HUGE_VAL : NAN)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 != 0 ? -size : size;
}

std::array<double, 8> weights(double fraction) {
  std::array<double, 8> all{};
  double sum = 0;
  for (int t = -3; t <= 4; ++t) {
    const double angle = pi * (std::floor(8192 * fraction) / 8192 - t);
    sum += all[t + 3] = (angle == 0 ? 1 : std::sin(angle) / angle) * std::pow(std::cos(angle / 8), 2);
  }
  for (double& weight : all) weight /= sum;
  return all;
}

double table_value(const sar::DopplerTable& table, double y, double x) {
  const double row = std::clamp((y - table.first_line) / table.line_step, 0.0, static_cast<double>(table.rows - 1));
  const double column =
      std::clamp((x - table.first_sample) / table.sample_step, 0.0, static_cast<double>(table.columns - 1));
  const auto tent = [](double at, Index node) { return std::max(0.0, 1 - std::abs(at - static_cast<double>(node))); };
  double sum = 0;
  for (Index m = 0; m < table.rows; ++m) {
    for (Index n = 0; n < table.columns; ++n)
      sum += tent(row, m) * tent(column, n) * table.radians_per_line[m * table.columns + n];
  }
  return sum;
}

}  // namespace

std::complex<double> plain_pixel(const sar::Raster& raster, Index line, Index sample) {
  const Index bytes = sar::bytes_in(raster.type);
  std::array<char, 8> stored{};
  if (raster.data == nullptr) {
    raster.read({sample, line, 1, 1}, stored.data());
  } else {
    const Index at = line * std::max(raster.line_stride, raster.samples) + sample;
    std::memcpy(stored.data(), static_cast<const char*>(raster.data) + at * bytes, bytes);
  }
  const auto floats = std::bit_cast<std::array<float, 2>>(stored);
  const auto shorts = std::bit_cast<std::array<std::int16_t, 4>>(stored);
  if (raster.type == sar::PixelType::float64) return std::bit_cast<double>(stored);
  if (raster.type == sar::PixelType::complex_int16) return {1.0 * shorts[0], 1.0 * shorts[1]};
  if (raster.type == sar::PixelType::complex_float16) return {half_value(shorts[0]), half_value(shorts[1])};
  return {floats[0], floats[1]};
}

double plain_polynomial(const sar::Polynomial& p, double line, double sample) {
  double sum = 0;
  double down = 1;
  for (const std::vector<double>& row : p.coeffs) {
    double across = 1;
    for (const double coefficient : row) {
      sum += coefficient * down * across;
      across *= (sample + 1 - p.range_mean) / p.range_norm;
    }
    down *= (line + 1 - p.azimuth_mean) / p.azimuth_norm;
  }
  return sum;
}

std::optional<std::complex<double>> plain_resampled(const sar::Resampling& job, Index line, Index sample) {
  const sar::Parameters& p = job.parameters;
  const auto i = static_cast<double>(line);
  const auto j = static_cast<double>(sample);
  const auto offset = [&](const std::optional<sar::Raster>& raster) {
    return raster ? plain_pixel(*raster, line, sample).real() : 0;
  };
  const double y = i + plain_polynomial(p.azimuth_offset, i, j) + offset(job.azimuth_offsets);
  const double x = j + plain_polynomial(p.range_offset, i, j) + offset(job.range_offsets);
  const auto inside = [](double at, Index side) { return at >= 4 && at < static_cast<double>(side - 4); };
  if (!inside(y, job.secondary.lines) || !inside(x, job.secondary.samples)) return std::nullopt;

  const auto carrier = [&](double down, double across) {
    return plain_polynomial(p.azimuth_carrier, down, across) + plain_polynomial(p.range_carrier, down, across);
  };
  const double doppler = p.doppler_table ? table_value(*p.doppler_table, y, x) : plain_polynomial(p.doppler, y, x);
  const double ky = std::floor(y);
  const double kx = std::floor(x);
  const std::array<double, 8> down = weights(y - ky);
  const std::array<double, 8> across = weights(x - kx);
  std::complex<double> sum;
  for (int a = -3; a <= 4; ++a) {
    for (int b = -3; b <= 4; ++b) {
      sum += down[a + 3] * across[b + 3] * std::polar(1.0, -doppler * a - carrier(ky + a, kx + b)) *
             plain_pixel(job.secondary, static_cast<Index>(ky) + a, static_cast<Index>(kx) + b);
    }
  }
  const auto waves = [](const sar::RangeGeometry& g, double at) {
    return (g.starting_range_m + at * g.range_spacing_m) / g.wavelength_m;
  };
  const double flat =
      p.flattening ? 4 * pi * (waves(p.flattening->secondary, x) - waves(p.flattening->reference, j)) : 0;
  return sum * std::polar(1.0, carrier(y, x) + doppler * (y - ky) + flat);
}

}  // namespace startile::bench
