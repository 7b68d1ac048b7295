#include <algorithm>
#include <cmath>
#include <startile/apps/formats/drawing/colour_scales.hpp>

namespace startile::formats::drawing {

namespace {

class Quantiles {
 public:
  explicit Quantiles(std::span<const double> values) : finite_(values.begin(), values.end()) {
    std::erase_if(finite_, [](double value) { return !std::isfinite(value); });
  }

  /// Returns the value below which this fraction of all values lies, or 0 if there are none.
  double at(double fraction) {
    if (finite_.empty()) return 0;
    const auto place = finite_.begin() + std::llround(fraction * static_cast<double>(finite_.size() - 1));
    std::nth_element(finite_.begin(), place, finite_.end());
    return *place;
  }

  /// Returns the range without outliers, or the whole range if all but the outliers are equal.
  std::pair<double, double> range(double outliers = usual_outliers) {
    const std::pair usual{at(outliers), at(1 - outliers)};
    return usual.first < usual.second ? usual : std::pair(at(0), at(1));
  }

 private:
  std::vector<double> finite_;
};

}  // namespace

Scale linear_scale(std::string label, std::span<const double> values, double outliers) {
  const auto [low, high] = Quantiles(values).range(outliers);
  return {std::move(label), low, high};
}

Scale symmetric_scale(std::string label, std::span<const double> values) {
  const auto [low, high] = Quantiles(values).range();
  const double reach = std::max(-low, high);
  return {std::move(label), -reach, reach};
}

Scale logarithmic_scale(std::string label, std::span<const double> values) {
  const auto [low, high] = Quantiles(values).range();
  if (low > 0) return {std::move(label), low, high, Stretch::logarithmic};
  if (low == high) return {std::move(label), low, high};
  return {std::move(label), low, high, Stretch::asinh, std::max(-low, high) / 100};
}

Scale noise_to_peak_scale(std::string label, std::span<const double> values) {
  Quantiles quantiles(values);
  const double least = quantiles.at(0);
  const double peak = quantiles.at(1);
  // Of Gaussian noise, the two quantiles are two standard deviations apart.
  const double noise = std::max(quantiles.at(0.5) - quantiles.at(0.023), 1e-4 * std::max(peak, -least));
  if (noise == 0) return {std::move(label), least, peak};
  // Polarised sources may be negative, and must not be cut off with the noise.
  const double low = -least > 5 * noise && -least > peak / 5 ? least : quantiles.range().first;
  return {std::move(label), low, peak, Stretch::asinh, noise};
}

}  // namespace startile::formats::drawing
