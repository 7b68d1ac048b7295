// What the SAR workloads share.
#pragma once

#include <cmath>
#include <complex>
#include <startile/apps/cli/workloads/splitmix.hpp>
#include <startile/tasks/sar/parameters.hpp>

namespace startile::bench {

inline constexpr std::complex<float> unwritten_pixel{1e30F, 1e30F};

/// Returns a pixel whose parts are uniform from -1 to 1.
inline std::complex<float> noise_pixel(std::uint64_t at) {
  const std::uint64_t h = splitmix(at);
  return {static_cast<float>(h >> 40) * 0x1p-23F - 1, static_cast<float>(h >> 8 & 0xffffff) * 0x1p-23F - 1};
}

inline Index side_at(Index whole, double scale) {
  return std::max<Index>(16, std::llround(static_cast<double>(whole) * std::sqrt(scale)));
}

/// Returns the carrier of a real Sentinel-1 burst.
inline sar::Polynomial burst_carrier() {
  return {{{13200.6, -696.999, 42.5829, 1.06271},
           {-51385.1, 2542.63, -130.555, -3.73064},
           {50005.6, -2308.43, 93.3272, 3.0589},
           {0, 0, 0, 0},
           {0, 0, 0, 0},
           {0, 0, 0, 0}},
          1,
          1450,
          1,
          20500};
}

}  // namespace startile::bench
