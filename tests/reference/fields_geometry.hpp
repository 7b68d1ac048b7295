// Volumes and curls on stretched and curved grids, cell by cell. The grid's axes must have all their arrays, with the
// grid's ghosts.
#pragma once

#include <functional>
#include <startile/tasks/fields/grid.hpp>

namespace startile::reference {

/// `omitted` is an axis whose factor is left out, or -1.
double cell_volume(const fields::Grid& grid, const Triple& place, int omitted);

using Vector = std::array<long double, 3>;
/// A component of a vector field in a cell, which may be a ghost.
using VectorField = std::function<double(int component, const Triple& place)>;

struct Curls {
  Vector once;   ///< With `imposed` added.
  Vector twice;  ///< The curl of `once`.
};
/// Finite differences give the field's Taylor polynomial at the cell, and dual numbers the curls of that.
Curls curls_at(const fields::Grid& grid, const VectorField& field, const Vector& imposed, const Triple& place);

}  // namespace startile::reference
