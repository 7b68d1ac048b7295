// The workspace's sizes and the samplers' coordinates, for code on the host.
#pragma once

#include <startile/codelets/lens/fit/codelets.hpp>
#include <startile/codelets/prelude/plain.hpp>

namespace startile::lens::detail {

#include <startile/codelets/lens/fit/coordinates.math.h>
#include <startile/codelets/lens/fit/workspace.math.h>

/// Returns the doubles in the workspace of one model.
inline Index work_doubles(const FitShape& shape) {
  return work_layout(&shape, sizeof(Entry<double>) / sizeof(double)).size;
}

}  // namespace startile::lens::detail
