/// @file
/// The views through which kernels see tiles. The type of a kernel's parameter states its access. This header keeps to
/// C++17, for files that must include casacore.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <vector>

namespace startile {

/// The signed type of counts, positions and sizes.
using Index = std::int64_t;

/// Returns `a / b`, rounded up. Requires `a >= 0` and `b > 0`.
constexpr Index ceil_div(Index a, Index b) { return (a + b - 1) / b; }

/// Returns the least multiple of `step` that is at least `a`. Requires `a >= 0` and `step > 0`.
constexpr Index round_up(Index a, Index step) { return ceil_div(a, step) * step; }
/// Returns `value` as an int, unchecked. Any count or position within one tile fits, since a tile is under 2 GiB.
constexpr int narrow(Index value) { return static_cast<int>(value); }
/// Returns `a` modulo `period`, from 0 to `period - 1` even if `a` is negative. Requires `period > 0`.
constexpr Index wrap(Index a, Index period) { return (a % period + period) % period; }

/// The extents of an array, in elements. x is the fastest axis in memory.
struct Shape {
  Index nx = 0;  ///< The number of elements in a row.
  Index ny = 1;  ///< The number of rows in a plane.
  Index nz = 1;  ///< The number of planes.
  /// Returns the number of elements.
  [[nodiscard]] constexpr Index size() const { return nx * ny * nz; }
  /// Returns whether all three extents are equal.
  friend bool operator==(const Shape& a, const Shape& b) { return a.nx == b.nx && a.ny == b.ny && a.nz == b.nz; }
};

/// A rectangle of cells in a grid.
struct Box {
  Index x = 0;   ///< The first column, counted from 0.
  Index y = 0;   ///< The first row, counted from 0.
  Index nx = 0;  ///< The number of columns.
  Index ny = 0;  ///< The number of rows.
  /// Returns the number of cells.
  [[nodiscard]] constexpr Index size() const { return nx * ny; }
  /// Returns whether both rectangles have the same position and extents.
  friend bool operator==(const Box& a, const Box& b) {
    return a.x == b.x && a.y == b.y && a.nx == b.nx && a.ny == b.ny;
  }
};

/// An array of planes of rows, in host or GPU memory that the view does not own. The elements of a row are adjacent. On
/// an accelerator, a kernel's view of a tile is always dense: there are no gaps between rows or planes.
template <class T>
struct View {
  T* data = nullptr;                           ///< The element (0, 0, 0).
  Shape shape;                                 ///< The extents, in elements.
  Index row_stride = shape.nx;                 ///< Elements from the start of one row to the next.
  Index plane_stride = row_stride * shape.ny;  ///< Elements from the start of one plane to the next.

  /// Returns the number of elements.
  [[nodiscard]] constexpr Index size() const { return shape.size(); }
  /// Returns the start of row `y` in plane `z`. Indices count from 0, and are not checked.
  [[nodiscard]] constexpr T* row(Index y, Index z = 0) const { return data + y * row_stride + z * plane_stride; }
  /// Returns the element in column `x`, row `y` and plane `z`. Indices count from 0, and are not checked.
  constexpr T& operator()(Index x, Index y = 0, Index z = 0) const { return row(y, z)[x]; }
  /// Returns the view of `box` in every plane. The box must lie within this view.
  [[nodiscard]] constexpr View part(const Box& box) const {
    return {row(box.y) + box.x, {box.nx, box.ny, shape.nz}, row_stride, plane_stride};
  }
  /// Returns the view of plane `z` alone, which is from 0 to `shape.nz - 1`.
  [[nodiscard]] constexpr View plane(Index z) const { return {row(0, z), {shape.nx, shape.ny}, row_stride}; }
};

/// A tile that the kernel only reads.
template <class T>
using In = View<const T>;
/// A tile whose contents are undefined on entry. The kernel must write every element.
template <class T>
struct Out : View<T> {};
/// A tile that the kernel reads and writes.
template <class T>
struct InOut : View<T> {};
/// A tile in which the kernel writes some elements. The others keep what earlier tasks wrote, if any did.
template <class T>
struct Part : View<T> {};
/// Workspace on the worker. Its contents are undefined on entry, and are dropped afterwards.
template <class T>
struct Scratch : View<T> {};
/// Any number of tiles with the same access, such as `Many<In<T>>`.
template <class V>
using Many = std::vector<V>;

/// A tile on an OpenCL device, for any access. The OpenCL kernel receives it as a pointer and an offset in elements.
template <class T>
struct ClView {
  void* buffer = nullptr;  ///< The `cl_mem` that holds the tile.
  Index offset = 0;        ///< Elements from the start of the buffer to the start of the tile.
  Shape shape;             ///< The extents, in elements.
  Index row_stride = 0;    ///< Elements from the start of one row to the next.
  Index plane_stride = 0;  ///< Elements from the start of one plane to the next.
};

}  // namespace startile
