/// \file
/// The grid of a simulation: its cells, where they lie, and what its fields mean. docs/grids.md has the formulas.
/// Triples are x, y, z. Lengths and physical settings are in the simulation's own units.
#pragma once

#include <map>
#include <optional>
#include <startile/runtime/cuboid.hpp>
#include <string>
#include <vector>

namespace startile::fields {

/// The most cells along an axis.
inline constexpr Index max_side = Index{1} << 30;
/// The most cells in a grid.
inline constexpr Index max_cells = Index{1} << 44;
/// The most cells along an axis whose cells differ in volume or spacing.
inline constexpr Index max_uneven_side = Index{1} << 22;

/// The axes x, y and z are r, φ and z in a cylinder, and r, θ and φ in a sphere. Angles are in radians.
enum class System { cartesian, cylindrical, spherical };
/// The name of each System, in the order of the enumerators.
inline constexpr std::array system_names{"cartesian", "cylindrical", "spherical"};

/// One axis of the whole grid. Each array is empty, or has a value for each cell, with any equal number of ghost cells
/// at both ends. An axis without arrays takes the grid's `spacing`.
struct Axis {
  std::vector<double> coordinates = {};  ///< The cells' coordinates, which must increase.
  /// g = di/dx, where i is the cell's index. If the array is empty, g comes from differences of the coordinates.
  std::vector<double> inverse_spacing = {};
  /// g̃ = dg/di, which second derivatives need. If the array is empty, g̃ comes from differences of the coordinates.
  std::vector<double> stretching = {};
  /// The end cells of an axis that is not periodic lie on its walls, and have half the volume. If the value is
  /// absent, the walls are unknown and volumes are refused.
  std::optional<bool> is_periodic = true;
  bool is_stretched = false;  ///< If true, the axis counts as stretched even if its arrays are evenly spaced.

  bool operator==(const Axis&) const = default;
};

/// The settings of a Pencil Code run that define its quantities `uu`, `oo`, `aa`, `bb`, `jj`, `rho` and `TT`. They are
/// made from the fields `ux`, `uy`, `uz`, `ax`, `ay`, `az`, `lnrho` or `rho`, and `ss` or `lnTT`.
struct Physics {
  double mu0 = 1;                            ///< MU0, the permeability of the vacuum, which must be above 0.
  std::array<double, 3> imposed_field = {};  ///< B_EXT, the uniform imposed field, along the grid's own axes.
  bool has_linear_density = false;           ///< LDENSITY_NOLOG: the stored density is ρ and not ln ρ.
  bool has_linear_temperature = false;       ///< LTEMPERATURE_NOLOG: the stored temperature is T and not ln T.
  double gamma = 5.0 / 3;                    ///< GAMMA, the ratio of the specific heats.
  double cp = 1;                             ///< CP, the specific heat at constant pressure.
  double cs0 = 1;                            ///< CS0, the sound speed of the reference state.
  double rho0 = 1;                           ///< RHO0, the density of the reference state.
  /// Maps each quantity that the run defines in another way to the reason with which a request for it is refused. The
  /// key "alfven" stands for all Alfvén speeds.
  std::map<std::string, std::string> withheld = {};

  bool operator==(const Physics&) const = default;
};

/// The whole grid of a simulation, and the names of its fields.
struct Grid {
  std::vector<std::string> fields;  ///< The fields' names, which must differ.
  Triple size = {};                 ///< The interior cells along each axis, from 1 to `max_side`.
  Triple ghosts = {};               ///< The layers of valid ghost cells around every block. Only derivatives read them.
  /// The cell size along each evenly spaced axis. With 0, an axis's cell size comes from its arrays in `axes`.
  std::optional<std::array<double, 3>> spacing = {};
  /// The coordinate system. If the value is absent, the system is unknown and derivatives are refused.
  std::optional<System> system = System::cartesian;
  std::array<Axis, 3> axes = {};        ///< The axes x, y and z.
  std::optional<Physics> physics = {};  ///< If present, a request may name the Pencil Code's quantities.
  std::string name = "the grid";        ///< What error messages call the grid.

  /// Returns true if no axis is stretched, and the system is not known to be curved.
  [[nodiscard]] bool is_even() const;
};

}  // namespace startile::fields
