#include <cmath>
#include <startile/apps/sar/baseline/plain_geometry.hpp>
#include <startile/apps/sar/baseline/plain_resample.hpp>

namespace startile::bench {

namespace {

/// Returns the natural cubic spline through six values, at the fraction f beyond the second.
double natural_spline(const std::array<double, 6>& y, double f) {
  std::array<double, 6> curvatures{};
  for (int sweep = 0; sweep < 20; ++sweep) {
    for (int n = 1; n < 5; ++n)
      curvatures[n] = (6 * (y[n - 1] - 2 * y[n] + y[n + 1]) - curvatures[n - 1] - curvatures[n + 1]) / 4;
  }
  const double g = 1 - f;
  return g * y[1] + f * y[2] + ((g * g * g - g) * curvatures[1] + (f * f * f - f) * curvatures[2]) / 6;
}

}  // namespace

double plain_dem_height(const sar::Dem& dem, const sar::Vector& point) {
  const sar::Geodetic place = sar::geodetic(point);
  double u = place.lon_deg;
  double v = place.lat_deg;
  dem.locate({&u, 1}, {&v, 1});
  std::array<double, 6> down{};
  for (int m = 0; m < 6; ++m) {
    std::array<double, 6> across{};
    for (int n = 0; n < 6; ++n) {
      float post = 0;
      dem.read({wrap(std::llround(std::floor(u)) + n - 1, dem.posts.nx), std::llround(std::floor(v)) + m - 1, 1, 1},
               &post);
      across[n] = post;
    }
    down[m] = natural_spline(across, u - std::floor(u));
  }
  return natural_spline(down, v - std::floor(v));
}

sar::Vector plain_ground_point(const sar::Coregistration& job, const sar::RadarPlace& pixel) {
  double low = -1000;
  double high = 9000;
  sar::Vector point;
  while (high - low > 1e-4) {
    const double height = (low + high) / 2;
    const std::optional<sar::Vector> on_circle =
        sar::rdr2geo(job.reference.orbit, job.reference.bursts[0].grid, pixel, height);
    point = on_circle.value_or(point);
    (!on_circle || plain_dem_height(job.dem, point) > height ? low : high) = height;
  }
  return point;
}

std::optional<std::complex<double>> plain_coregistered(const sar::Acquisition& reference,
                                                       const sar::Acquisition& secondary, const sar::RadarPlace& pixel,
                                                       const sar::Vector& ground) {
  const sar::Burst& burst = secondary.bursts[0];
  const std::optional<sar::RadarPlace> seen = sar::geo2rdr(secondary.orbit, burst.grid, ground);
  if (!seen) return std::nullopt;
  sar::Resampling job{burst.image, 1, 1};
  job.parameters = burst.phases;
  job.parameters.azimuth_offset = {{{seen->line - pixel.line}}};
  job.parameters.range_offset = {{{seen->sample - pixel.sample}}};
  job.parameters.flattening = {burst.grid.range, reference.bursts[0].grid.range};
  return plain_resampled(job, std::llround(pixel.line), std::llround(pixel.sample));
}

}  // namespace startile::bench
