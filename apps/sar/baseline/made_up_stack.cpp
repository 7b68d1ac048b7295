#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/sar/baseline/made_up_stack.hpp>

namespace startile::bench {

sar::Acquisition made_up_acquisition(const MadeUpScene& scene, const sar::Raster& image, double baseline_m) {
  const sar::Vector start = sar::earth_fixed({scene.lon_deg, scene.lat_deg, scene.altitude_m});
  const double radius = length(start);
  const sar::Vector up = start * (1 / radius);
  const sar::Vector east = sar::Vector{-up.y, up.x, 0} * (1 / std::hypot(up.x, up.y));
  const double heading = scene.heading_deg * std::numbers::pi / 180;
  const sar::Vector ahead = cross(up, east) * std::cos(heading) + east * std::sin(heading);
  std::vector<sar::StateVector> states;
  for (Index n = -3; 10.0 * static_cast<double>(n - 4) < scene.grid.time_of(static_cast<double>(image.lines)); ++n) {
    const auto time = static_cast<double>(10 * n);
    const double angle = time * scene.speed_m_s / radius;
    states.push_back({time, (up * std::cos(angle) + ahead * std::sin(angle)) * radius + cross(ahead, up) * baseline_m,
                      (ahead * std::cos(angle) - up * std::sin(angle)) * scene.speed_m_s});
  }
  const std::string name = fmt::format("the date at {} m", baseline_m);
  return {name, 0, {"the orbit of " + name, states}, {{image, scene.grid, {0, 0, image.samples, image.lines}}}};
}

sar::Dem made_up_dem(const MadeUpScene& scene) {
  const double step = scene.post_deg;
  const Shape posts{std::llround(360 / step), std::llround(180 / step)};
  const auto locate = [step](std::span<double> x, std::span<double> y) {
    for (double& lon : x) lon = (lon + 180) / step;
    for (double& lat : y) lat = (90 - lat) / step;
  };
  // Each of three waves has a whole number of periods around the Earth, and a third of the squared slope.
  const auto read = [posts, post_m = 111e3 * step, slope = scene.slope](const Box& box, float* to) {
    std::fill_n(to, box.size(), 1500.0F);
    std::vector<float> across(box.nx);
    for (const double posts_in_period : {12, 45, 160}) {
      const double per_post = 2 * std::numbers::pi * std::round(static_cast<double>(posts.nx) / posts_in_period) /
                              static_cast<double>(posts.nx);
      const double height = slope * post_m / per_post * std::sqrt(2.0 / 3);
      for (Index x = 0; x < box.nx; ++x)
        across[x] = static_cast<float>(height * std::sin(per_post * static_cast<double>(box.x + x)));
      for (Index y = 0; y < box.ny; ++y) {
        const auto down = static_cast<float>(std::cos(per_post * static_cast<double>(box.y + y)));
        for (Index x = 0; x < box.nx; ++x) to[y * box.nx + x] += down * across[x];
      }
    }
  };
  return {"the made-up hills", posts, locate, read, static_cast<double>(posts.nx)};
}

}  // namespace startile::bench
