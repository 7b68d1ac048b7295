#include <cmath>
#include <numbers>
#include <startile/tests/reference/radio.hpp>

namespace startile::reference {

namespace {

/// Calls `visit(pixel, sample, exp(2πi (ul + vm + w(n − 1))))` for the pixels on the sky that are `wanted`.
template <class Wanted, class Visit>
void for_each_pair(const radio::Field& f, const std::vector<Visibility>& samples, Wanted wanted, Visit visit) {
  for (Index pixel = 0; pixel < f.nx * f.ny; ++pixel) {
    const Index x = pixel % f.nx - f.nx / 2;
    const Index y = pixel / f.nx - f.ny / 2;
    const long double l = f.l0 + static_cast<long double>(x) * f.dl;
    const long double m = f.m0 + static_cast<long double>(y) * f.dm;
    if (l * l + m * m >= 1 || !wanted(pixel)) continue;
    const long double n = std::sqrt(1 - l * l - m * m);
    for (std::size_t k = 0; k < samples.size(); ++k) {
      const Visibility& s = samples[k];
      if (s.weight == 0) continue;
      const long double turns = s.u * l + s.v * m + s.w * (n - 1);
      visit(pixel, k, std::polar(1.0, 2 * std::numbers::pi * static_cast<double>(turns - std::rint(turns))));
    }
  }
}

}  // namespace

std::vector<double> dirty_image(const radio::Field& field, const std::vector<Visibility>& samples) {
  std::vector<double> image(field.nx * field.ny);
  for_each_pair(
      field, samples, [](Index) { return true; },
      [&](Index pixel, std::size_t k, std::complex<double> phase) {
        image[pixel] += samples[k].weight * (samples[k].value * std::conj(phase)).real();
      });
  return image;
}

std::vector<std::complex<double>> visibilities(const radio::Field& field, const std::vector<double>& model,
                                               const std::vector<Visibility>& samples) {
  std::vector<std::complex<double>> values(samples.size());
  for_each_pair(
      field, samples, [&](Index pixel) { return model[pixel] != 0; },
      [&](Index pixel, std::size_t k, std::complex<double> phase) {
        values[k] += samples[k].weight * model[pixel] * phase;
      });
  return values;
}

}  // namespace startile::reference
