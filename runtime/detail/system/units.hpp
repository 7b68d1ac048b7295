#pragma once

#include <numbers>
#include <startile/runtime/view.hpp>

namespace startile::detail {

inline constexpr double speed_of_light = 299792458;
inline constexpr double rad_per_deg = std::numbers::pi / 180;

/// Rounded up, for a message that says how much is needed.
constexpr Index in_mib(Index bytes) { return ceil_div(bytes, Index{1} << 20); }

}  // namespace startile::detail
