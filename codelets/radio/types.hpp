#pragma once

#include <complex>
#include <startile/runtime/cost.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::radio::detail {

// clang-format off
#include <startile/codelets/radio/types.math.h>
#include <startile/codelets/radio/field.math.h>
// clang-format on

/// The host's name for taps.math.h's Position.
template <class T>
struct alignas(16) Located {
  unsigned cell;
  T across;
  T down;
  T deep;
};

inline bool is_projected(const Geometry& g) { return g.oversample > 0; }

template <class T>
constexpr const char* by_precision(const char* for_float, const char* for_double) {
  return sizeof(T) == 8 ? for_double : for_float;
}

}  // namespace startile::radio::detail
