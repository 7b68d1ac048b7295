// Lenstool's constants, to its digits.
#pragma once

#include <numbers>

namespace startile::lens::detail {

inline constexpr double light_km_s = 299792.458;
inline constexpr double arcsec_per_km2_s2 = 7.209970e-6;  // K = π/c², with π radians in arcsec
inline constexpr double inverse_gravity = 2.325968e8;     // M☉/(Mpc·(km/s)²)
inline constexpr double rad_per_deg = std::numbers::pi / 180;
inline constexpr double arcsec_per_deg = 3600;

}  // namespace startile::lens::detail
