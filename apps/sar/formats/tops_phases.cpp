#include <numbers>
#include <startile/apps/sar/formats/tops_phases.hpp>
#include <startile/runtime/detail/numerics.hpp>

namespace startile::formats {

double RangePolynomial::operator()(double range) const {
  double sum = 0;
  for (auto c = coeffs.rbegin(); c != coeffs.rend(); ++c) sum = sum * (range - mean) / norm + *c;
  return sum;
}

sar::Parameters tops_phases(const TopsSweep& sweep) {
  const double r0 = sweep.geometry.starting_range_m;
  const double dr = sweep.geometry.range_spacing_m;
  const RangePolynomial& centroid = sweep.centroid_hz;
  const RangePolynomial& fm_rate = sweep.fm_rate_hz_s;
  sar::Parameters phases;
  phases.doppler = {{centroid.coeffs}, 0, 1, 1 + (centroid.mean - r0) / dr, centroid.norm / dr};
  for (double& hertz : phases.doppler.coeffs[0]) hertz *= 2 * std::numbers::pi * sweep.line_spacing_s;

  // The carrier is pi * rate(r) * (t - centre(r))^2, with t the time from the middle line.
  const double steering = 2 * sweep.speed_m_s * sweep.steering_rad_s / sweep.geometry.wavelength_m;
  const double half = static_cast<double>(sweep.burst.nx) / 2;
  const Index middle_line = sweep.burst.ny / 2;
  phases.azimuth_carrier = {{}, static_cast<double>(middle_line + 1), 1 / sweep.line_spacing_s, half + 1, half};
  const detail::ChebyshevInterpolation interpolation(8);
  for (const int power : {0, 1, 2}) {
    phases.azimuth_carrier.coeffs.push_back(interpolation.of([&](double across) {
      const double r = r0 + (across + 1) * half * dr;
      const double rate = steering / (1 - steering / fm_rate(r));
      const double centre = centroid(r0) / fm_rate(r0) - centroid(r) / fm_rate(r);
      return std::numbers::pi * rate * (power == 0 ? centre * centre : power == 1 ? -2 * centre : 1);
    }));
  }
  return phases;
}

}  // namespace startile::formats
