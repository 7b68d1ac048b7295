// The formulas for distances and halos' amplitudes, for code on the host.
#pragma once

#include <startile/codelets/lens/table.hpp>
#include <startile/codelets/prelude/plain.hpp>

namespace startile::lens::detail {

#include <startile/codelets/lens/physics/distances.math.h>
// halos.math.h uses distances.math.h, and so must follow it.
#include <startile/codelets/lens/physics/halos.math.h>

}  // namespace startile::lens::detail
