// The shared formulas, on the host.
#pragma once

#include <startile/codelets/prelude/plain.hpp>
#include <startile/codelets/radio/types.hpp>

namespace startile::radio::detail {

template <class scalar>
struct Maths {
// clang-format off
#include <startile/codelets/radio/taps.math.h>
#include <startile/codelets/radio/geometry.math.h>
  // clang-format on
  static_assert(sizeof(Position) == sizeof(Located<scalar>));
};

}  // namespace startile::radio::detail
