/// \file
/// A snapshot of a simulation: its grid, and a source of cells for each field. Triples are x, y, z.
#pragma once

#include <memory>
#include <startile/tasks/fields/request.hpp>

namespace startile::fields {

/// Cells that lie in the host's memory, in the machine's byte order. The cells need not be aligned.
struct Loan {
  std::shared_ptr<const void> first;  ///< Points to the first cell, and keeps the memory valid.
  Triple strides = {};                ///< The distance between neighbouring cells, in elements. None is negative.
};

/// One field of a snapshot. Derive from this class to read a file format of your own. Several CPU workers call its
/// functions at once. The cells that a call asks for lie in one block, and their halo may reach into its ghost cells.
class Field {
 public:
  virtual ~Field() = default;

  /// Copies cells to `to`, densely, in the field's `order` and `precision`, and in the machine's byte order.
  /// \param cells A box of interior cells, in the whole grid's indices.
  /// \param halo The further layers of cells to copy on both sides of the box, along each axis.
  /// \param to Room for `cells.grown(halo).cells()` numbers.
  virtual void read(const Cuboid& cells, const Triple& halo, void* to) const = 0;
  /// Returns the place in memory of the cells that `read` would copy, starting with the halo's first cell. Returns
  /// nothing if the cells must be copied.
  [[nodiscard]] virtual std::optional<Loan> lend(const Cuboid& /*cells*/, const Triple& /*halo*/) const { return {}; }

  Precision precision = Precision::float64;
  AxisOrder order = x_fastest;  ///< The order of the axes in what `read` gives.
  Triple block = {};            ///< The size in cells of the field's equal blocks, or 0 along an axis that is not cut.
  Triple chunk = {1, 1, 1};     ///< The size in cells of the chunks that are quickest to read whole.
  Triple chunk_corner = {};     ///< The first cell of any one chunk.
  bool is_in_memory = false;    ///< True if `lend` always succeeds, and its memory stays valid.
};

/// Returns a field that refers to the caller's array of the whole grid. The array must not change while a job reads it.
/// \param first The first interior cell. Throws InputError if it is null.
/// \param strides The distance between neighbouring cells along each axis, in elements. Any may be negative or 0.
std::shared_ptr<Field> field_in_memory(const float* first, const Triple& strides);
/// Returns a field that refers to the caller's array of doubles, as the overload for floats does.
std::shared_ptr<Field> field_in_memory(const double* first, const Triple& strides);

/// The fields of a simulation at one time.
struct Snapshot {
  Grid grid;
  std::vector<std::shared_ptr<const Field>> fields;  ///< One field for each name in `grid.fields`, in that order.
};

/// Copies a box of a field's cells, which may span several blocks, into one dense array in which x is fastest.
/// \param box A box of interior cells that is not empty, and lies within the field's grid.
/// \param to Room for `box.cells()` numbers of the field's `precision`.
void read_box(const Field& field, const Cuboid& box, void* to);

}  // namespace startile::fields
