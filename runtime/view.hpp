// What kernels see of tiles. The parameter's type states the access.
// This header keeps to C++17, for files that must include casacore.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace startile {

using Index = std::int64_t;

constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

constexpr Index round_up(Index a, Index step) { return ceil_div(a, step) * step; }
/// For a count or a place within one tile, which is under 2 GiB.
constexpr int narrow(Index value) { return static_cast<int>(value); }
/// The remainder that is not negative.
constexpr Index wrap(Index a, Index period) { return (a % period + period) % period; }

/// Extents, with x fastest.
struct Shape {
  Index nx = 0;
  Index ny = 1;
  Index nz = 1;
  [[nodiscard]] constexpr Index size() const { return nx * ny * nz; }
  friend bool operator==(const Shape& a, const Shape& b) { return a.nx == b.nx && a.ny == b.ny && a.nz == b.nz; }
};

/// A rectangle of cells.
struct Box {
  Index x = 0;
  Index y = 0;
  Index nx = 0;
  Index ny = 0;
  [[nodiscard]] constexpr Index size() const { return nx * ny; }
  friend bool operator==(const Box& a, const Box& b) {
    return a.x == b.x && a.y == b.y && a.nx == b.nx && a.ny == b.ny;
  }
};

/// Planes of rows in host or GPU memory. Strides count elements. On an accelerator a tile is always dense.
template <class T>
struct View {
  T* data = nullptr;
  Shape shape;
  Index row_stride = shape.nx;
  Index plane_stride = row_stride * shape.ny;

  [[nodiscard]] constexpr Index size() const { return shape.size(); }
  [[nodiscard]] constexpr T* row(Index y, Index z = 0) const { return data + y * row_stride + z * plane_stride; }
  constexpr T& operator()(Index x, Index y = 0, Index z = 0) const { return row(y, z)[x]; }
  /// The box in every plane.
  [[nodiscard]] constexpr View part(const Box& box) const {
    return {row(box.y) + box.x, {box.nx, box.ny, shape.nz}, row_stride, plane_stride};
  }
  [[nodiscard]] constexpr View plane(Index z) const { return {row(0, z), {shape.nx, shape.ny}, row_stride}; }
};

/// Read only.
template <class T>
using In = View<const T>;
/// Holds nothing on entry: write every element.
template <class T>
struct Out : View<T> {};
template <class T>
struct InOut : View<T> {};
/// Write some elements. The rest keep what earlier tasks wrote, if any did.
template <class T>
struct Part : View<T> {};
/// Workspace of the worker, undefined on entry and dropped afterwards.
template <class T>
struct Scratch : View<T> {};
/// Any number of tiles with one access, such as `Many<In<T>>`.
template <class V>
using Many = std::vector<V>;

/// A tile on an OpenCL device, for any access. A kernel receives it as a pointer and an offset in elements.
template <class T>
struct ClView {
  void* buffer = nullptr;
  Index offset = 0;
  Shape shape;
  Index row_stride = 0;
  Index plane_stride = 0;
};

}  // namespace startile
