/// @file
/// Positions and extents in a 3-D grid. All are counted in cells, and strides are counted in elements.
#pragma once

#include <algorithm>
#include <array>
#include <startile/runtime/view.hpp>

namespace startile {

/// Three integers, for the x, y and z axes.
using Triple = std::array<Index, 3>;

/// The axes (0 for x, 1 for y, 2 for z), listed from the fastest in memory to the slowest.
using AxisOrder = std::array<int, 3>;
inline constexpr AxisOrder x_fastest{0, 1, 2};  ///< The order of a Fortran array `a(x, y, z)`.
inline constexpr AxisOrder z_fastest{2, 1, 0};  ///< The order of a C array `a[x][y][z]`.

/// Returns `{rule(0), rule(1), rule(2)}`.
template <class Rule>
constexpr Triple on_each_axis(Rule rule) {
  return {rule(0), rule(1), rule(2)};
}

/// Returns the number of cells in a box of this size.
constexpr Index volume(const Triple& size) { return size[0] * size[1] * size[2]; }

/// Returns how many elements the cell at `place` lies after the cell (0, 0, 0), in an array with these strides.
constexpr Index offset_of(const Triple& place, const Triple& strides) {
  return place[0] * strides[0] + place[1] * strides[1] + place[2] * strides[2];
}

/// Returns the strides of an array of this size that has no gaps, and whose axes lie in memory in this order.
constexpr Triple dense_strides(const Triple& size, const AxisOrder& order = x_fastest) {
  Triple strides{};
  strides[order[0]] = 1;
  strides[order[1]] = size[order[0]];
  strides[order[2]] = size[order[0]] * size[order[1]];
  return strides;
}

/// Returns the number of elements from an array's first cell to just past its last. No size may be 0, and no stride may
/// be negative.
constexpr Index span_of(const Triple& size, const Triple& strides) {
  return offset_of(on_each_axis([&](int a) { return size[a] - 1; }), strides) + 1;
}

/// Returns an array's axes, sorted by the magnitude of their strides. Axes of one cell come last, since their strides
/// have no meaning.
inline AxisOrder order_of(const Triple& size, const Triple& strides) {
  const auto rank = [&](int a) { return std::array{Index{size[a] <= 1}, std::max(strides[a], -strides[a]), Index{a}}; };
  AxisOrder order = x_fastest;
  std::partial_sort(order.begin(), order.end(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
  return order;
}

/// A box of cells in a 3-D grid.
struct Cuboid {
  Triple first = {};  ///< The cell with the lowest index on every axis.
  Triple size = {};   ///< The number of cells along each axis.

  /// Returns the number of cells in the box.
  [[nodiscard]] constexpr Index cells() const { return volume(size); }
  /// Returns the index just past the box's last cell on `axis`, which is 0, 1 or 2.
  [[nodiscard]] constexpr Index end(int axis) const { return first[axis] + size[axis]; }
  /// Returns the box with `layers[axis]` more cells at both ends of each axis.
  [[nodiscard]] constexpr Cuboid grown(const Triple& layers) const {
    return {on_each_axis([&](int a) { return first[a] - layers[a]; }),
            on_each_axis([&](int a) { return size[a] + 2 * layers[a]; })};
  }
  /// Returns the intersection with `other`, which may be empty.
  [[nodiscard]] constexpr Cuboid within(const Cuboid& other) const {
    const Triple from = on_each_axis([&](int a) { return std::max(first[a], other.first[a]); });
    return {from, on_each_axis([&](int a) { return std::max<Index>(0, std::min(end(a), other.end(a)) - from[a]); })};
  }
  /// Returns the same box in coordinates whose cell (0, 0, 0) is `origin`.
  [[nodiscard]] constexpr Cuboid from(const Triple& origin) const {
    return {on_each_axis([&](int a) { return first[a] - origin[a]; }), size};
  }
};

}  // namespace startile
