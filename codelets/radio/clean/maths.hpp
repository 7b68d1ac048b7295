// The minor cycle's shared formulas, on the host.
#pragma once

#include <startile/codelets/radio/clean/types.hpp>
#include <startile/codelets/radio/maths.hpp>

namespace startile::radio::detail {

struct CleanMaths : Maths<float> {
  ST_FN float sqrt(float value) { return std::sqrt(value); }
  ST_FN float pow(float value, float power) { return std::pow(value, power); }
// clang-format off
#include <startile/codelets/radio/clean/points.math.h>
#include <startile/codelets/radio/clean/joined.math.h>
  // clang-format on
};

/// Returns the pixels of Shortlist's lists, one list after another.
inline std::vector<Spot> spots_in(const Many<In<Spot>>& lists) {
  std::vector<Spot> spots;
  for (const In<Spot>& list : lists) spots.insert(spots.end(), list.data + 1, list.data + list.size());
  return spots;
}

}  // namespace startile::radio::detail
