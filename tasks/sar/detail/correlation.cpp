#include <cmath>
#include <startile/codelets/fft/square.hpp>
#include <startile/tasks/sar/detail/correlation.hpp>

namespace startile::sar::detail {

namespace {

namespace fft = startile::detail::fft;

constexpr Index fine_side = 2 * chip_side;
/// The middle of the first chip is sought in the second, up to this many fine samples away.
constexpr Index most_lag = 16;
constexpr Index kept_side = fine_side - 2 * most_lag;
constexpr Index lags = 2 * most_lag + 1;

/// Avoids the library's handling of infinities, which is slow.
Complex times(const Complex& a, const Complex& b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}
float power_of(const Complex& a) { return a.real() * a.real() + a.imag() * a.imag(); }

/// The mean and the sum of squared deviations of any square of `kept_side` amplitudes.
class SquareSums {
 public:
  explicit SquareSums(const In<float>& values) {
    for (Index y = 0; y < fine_side; ++y) {
      std::array<double, 2> in_row{};
      for (Index x = 0; x < fine_side; ++x) {
        in_row = {in_row[0] + values(x, y), in_row[1] + double{values(x, y)} * values(x, y)};
        const std::array<double, 2>& above = sums_[y * stride + x + 1];
        sums_[(y + 1) * stride + x + 1] = {above[0] + in_row[0], above[1] + in_row[1]};
      }
    }
  }

  [[nodiscard]] double mean(Index x, Index y) const { return sum(x, y, 0) / (kept_side * kept_side); }
  [[nodiscard]] double scatter(Index x, Index y) const { return sum(x, y, 1) - sum(x, y, 0) * mean(x, y); }

 private:
  static constexpr Index stride = fine_side + 1;

  [[nodiscard]] double sum(Index x, Index y, int power) const {
    const Index top = y * stride + x;
    const Index bottom = top + kept_side * stride;
    return sums_[bottom + kept_side][power] - sums_[bottom][power] - sums_[top + kept_side][power] + sums_[top][power];
  }

  std::vector<std::array<double, 2>> sums_ = std::vector<std::array<double, 2>>(stride * stride);
};

/// Returns the normalised correlation at each lag, with the lag 0 in the middle.
std::vector<double> correlations(const In<float>& first, const In<float>& second) {
  const SquareSums of_first(first);
  const SquareSums of_second(second);
  // One transform takes both real images, as its real and its imaginary part.
  std::vector<Complex> both(fine_side * fine_side);
  const auto mean = static_cast<float>(of_first.mean(most_lag, most_lag));
  for (Index y = 0; y < fine_side; ++y) {
    for (Index x = 0; x < fine_side; ++x)
      both[y * fine_side + x] = {std::max(x, y) < kept_side ? first(x + most_lag, y + most_lag) - mean : 0,
                                 second(x, y) - 1};
  }
  fft::transform_square(fine_side, fft::Sign::minus, both);
  std::vector<Complex> product(both.size());
  for (Index y = 0; y < fine_side; ++y) {
    for (Index x = 0; x < fine_side; ++x) {
      const Complex own = both[y * fine_side + x];
      const Complex mirror = std::conj(both[(fine_side - y) % fine_side * fine_side + (fine_side - x) % fine_side]);
      product[y * fine_side + x] = times(std::conj(own + mirror), own - mirror);
    }
  }
  fft::transform_square(fine_side, fft::Sign::plus, product);
  std::vector<double> all(lags * lags);
  for (Index y = 0; y < lags; ++y) {
    for (Index x = 0; x < lags; ++x) {
      all[y * lags + x] = product[y * fine_side + x].imag() / (4 * fine_side * fine_side) /
                          std::sqrt(of_first.scatter(most_lag, most_lag) * of_second.scatter(x, y));
    }
  }
  return all;
}

/// Returns the top of the Gaussian through three values, or of the parabola if one is not positive.
double top_between(double before, double peak, double after) {
  if (std::min(before, after) > 0) return 0.5 * std::log(before / after) / std::log(before * after / (peak * peak));
  return 0.5 * (before - after) / (before - 2 * peak + after);
}

}  // namespace

void oversample_amplitudes(In<Word> chip, const LocalPhase& phase, Out<float> amplitudes) {
  std::array<Complex, chip_side> down;
  std::array<Complex, chip_side> across;
  for (Index n = 0; n < chip_side; ++n) {
    const double from_middle = static_cast<double>(n) - (chip_side - 1) / 2.0;
    down[n] = std::polar(1.0, -(phase.per_line + phase.per_line2 * from_middle / 2) * from_middle);
    across[n] = std::polar(1.0, -phase.per_sample * from_middle);
  }
  std::vector<Complex> coarse(chip_side * chip_side);
  double power = 0;
  Index zeros = 0;
  for (Index y = 0; y < chip_side; ++y) {
    for (Index x = 0; x < chip_side; ++x) {
      const Complex pixel = reinterpret_cast<const Complex*>(chip.row(y))[x];
      zeros += pixel == Complex() ? 1 : 0;
      power += double{pixel.real()} * pixel.real() + double{pixel.imag()} * pixel.imag();
      coarse[y * chip_side + x] = times(pixel, times(down[y], across[x]));
    }
  }
  fft::transform_square(chip_side, fft::Sign::minus, coarse);
  std::vector<Complex> fine(fine_side * fine_side);
  const auto padded = [](Index frequency) { return frequency < chip_side / 2 ? frequency : frequency + chip_side; };
  const auto scale = static_cast<float>(1 / (chip_side * std::sqrt(power)));  // The rms amplitude becomes 1.
  for (Index y = 0; y < chip_side; ++y) {
    for (Index x = 0; x < chip_side; ++x) fine[padded(y) * fine_side + padded(x)] = coarse[y * chip_side + x] * scale;
  }
  fft::transform_square(fine_side, fft::Sign::plus, fine);
  for (Index y = 0; y < fine_side; ++y) {
    for (Index x = 0; x < fine_side; ++x) amplitudes(x, y) = std::sqrt(power_of(fine[y * fine_side + x]));
  }
  // Dark ground rounds a few pixels of integers to 0, but not half a line's worth.
  if (zeros >= chip_side / 2) amplitudes(0, 0) = NAN;
}

Shift lag_between(In<float> first, In<float> second) {
  if (std::isnan(first(0, 0) + second(0, 0))) return {NAN, NAN};
  const std::vector<double> all = correlations(first, second);
  const Index at = std::ranges::max_element(all) - all.begin();
  const Index down = at / lags - most_lag;
  const Index across = at % lags - most_lag;
  if (!(all[at] >= 0.15) || std::max(std::abs(down), std::abs(across)) == most_lag) return {NAN, NAN};
  return {(static_cast<double>(down) + top_between(all[at - lags], all[at], all[at + lags])) / 2,
          (static_cast<double>(across) + top_between(all[at - 1], all[at], all[at + 1])) / 2};
}

}  // namespace startile::sar::detail
