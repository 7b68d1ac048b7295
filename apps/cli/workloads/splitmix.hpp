#pragma once

#include <cstdint>

namespace startile::bench {

inline constexpr std::uint64_t splitmix_step = 0x9e3779b97f4a7c15;

/// What SplitMix64 gives next from this state.
constexpr std::uint64_t splitmix(std::uint64_t state) {
  std::uint64_t h = state + splitmix_step;
  h = (h ^ h >> 30) * 0xbf58476d1ce4e5b9;
  h = (h ^ h >> 27) * 0x94d049bb133111eb;
  return h ^ h >> 31;
}

}  // namespace startile::bench
