// Places and extents in a 3-D grid.
#pragma once

#include <algorithm>
#include <array>
#include <startile/runtime/view.hpp>

namespace startile {

/// Along x, y and z.
using Triple = std::array<Index, 3>;

/// The axes from the fastest in memory to the slowest.
using AxisOrder = std::array<int, 3>;
inline constexpr AxisOrder x_fastest{0, 1, 2};
inline constexpr AxisOrder z_fastest{2, 1, 0};

/// Of `rule(axis)`.
template <class Rule>
constexpr Triple on_each_axis(Rule rule) {
  return {rule(0), rule(1), rule(2)};
}

constexpr Index volume(const Triple& size) { return size[0] * size[1] * size[2]; }

constexpr Index offset_of(const Triple& place, const Triple& strides) {
  return place[0] * strides[0] + place[1] * strides[1] + place[2] * strides[2];
}

constexpr Triple dense_strides(const Triple& size, const AxisOrder& order = x_fastest) {
  Triple strides{};
  strides[order[0]] = 1;
  strides[order[1]] = size[order[0]];
  strides[order[2]] = size[order[0]] * size[order[1]];
  return strides;
}

/// From the first cell to just past the last, for strides that are not negative.
constexpr Index span_of(const Triple& size, const Triple& strides) {
  return offset_of(on_each_axis([&](int a) { return size[a] - 1; }), strides) + 1;
}

/// Axes of one cell come last, since their strides say nothing.
inline AxisOrder order_of(const Triple& size, const Triple& strides) {
  const auto rank = [&](int a) { return std::array{Index{size[a] <= 1}, std::max(strides[a], -strides[a]), Index{a}}; };
  AxisOrder order = x_fastest;
  std::partial_sort(order.begin(), order.end(), order.end(), [&](int a, int b) { return rank(a) < rank(b); });
  return order;
}

struct Cuboid {
  Triple first = {};
  Triple size = {};

  [[nodiscard]] constexpr Index cells() const { return volume(size); }
  [[nodiscard]] constexpr Index end(int axis) const { return first[axis] + size[axis]; }
  /// By these layers on both sides.
  [[nodiscard]] constexpr Cuboid grown(const Triple& layers) const {
    return {on_each_axis([&](int a) { return first[a] - layers[a]; }),
            on_each_axis([&](int a) { return size[a] + 2 * layers[a]; })};
  }
  /// The part that is in the other too, which may be empty.
  [[nodiscard]] constexpr Cuboid within(const Cuboid& other) const {
    const Triple from = on_each_axis([&](int a) { return std::max(first[a], other.first[a]); });
    return {from, on_each_axis([&](int a) { return std::max<Index>(0, std::min(end(a), other.end(a)) - from[a]); })};
  }
  /// Counted from this cell.
  [[nodiscard]] constexpr Cuboid from(const Triple& origin) const {
    return {on_each_axis([&](int a) { return first[a] - origin[a]; }), size};
  }
};

}  // namespace startile
