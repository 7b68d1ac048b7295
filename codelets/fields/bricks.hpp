// Cutting a cuboid of cells into parts that are quick to read and that fit some memory.
#pragma once

#include <startile/runtime/cuboid.hpp>

namespace startile::fields::detail {

/// A lattice that cuts should keep to, such as a file's chunks.
struct Grain {
  Triple step = {1, 1, 1};
  Triple anchor = {};  ///< A corner of the lattice.
};

/// A region cut along a lattice. The bricks are numbered in the order of the axes.
class Bricks {
 public:
  Bricks(const Cuboid& region, const Grain& lattice, const AxisOrder& order);
  /// Chooses the largest bricks that have at most `most` cells with their halo, or else single cells.
  Bricks(const Cuboid& region, Index most, const AxisOrder& order, const Triple& halo = {}, const Grain& grain = {});

  [[nodiscard]] Index count() const { return volume(counts_); }
  [[nodiscard]] Cuboid operator[](Index n) const { return take(n, n + 1); }
  /// Returns the largest cuboid of bricks that starts at brick `next` and ends before `end`, and advances `next`.
  Cuboid take(Index& next, Index end) const;

  template <class Visit>
  void for_each(Visit visit) const {
    for (Index n = 0; n < count(); ++n) visit((*this)[n]);
  }

 private:
  Cuboid region_;
  Triple step_;
  Triple corner_ = {};
  Triple counts_ = {};
  AxisOrder order_;
};

}  // namespace startile::fields::detail
