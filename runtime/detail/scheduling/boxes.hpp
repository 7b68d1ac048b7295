#pragma once

#include <algorithm>
#include <startile/runtime/view.hpp>

namespace startile::detail {

/// The least box that holds the cells of both.
constexpr Box bounds_of(const Box& a, const Box& b) {
  if (a.size() == 0 || b.size() == 0) return a.size() == 0 ? b : a;
  const Index x = std::min(a.x, b.x);
  const Index y = std::min(a.y, b.y);
  return {x, y, std::max(a.x + a.nx, b.x + b.nx) - x, std::max(a.y + a.ny, b.y + b.ny) - y};
}

}  // namespace startile::detail
