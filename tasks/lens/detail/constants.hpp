// Lenstool's constants, to its digits.
#pragma once

#include <startile/runtime/detail/system/units.hpp>

namespace startile::lens::detail {

using startile::detail::rad_per_deg;

inline constexpr double light_km_s = 299792.458;
inline constexpr double arcsec_per_km2_s2 = 7.209970e-6;             // K = π/c², with π radians in arcsec
inline constexpr double inverse_gravity = 2.325968e8;                // M☉/(Mpc·(km/s)²)
inline constexpr double arcsec2_mpc_per_solar_mass = 8135.0155e-12;  // 4G/c², for a point mass
inline constexpr double arcsec_per_deg = 3600;

}  // namespace startile::lens::detail
