// The units and constants of lensing.
#pragma once

#include <startile/codelets/lens/physics/host.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::lens::detail {

using startile::detail::rad_per_deg;

inline constexpr double arcsec_per_deg = 3600;

}  // namespace startile::lens::detail
