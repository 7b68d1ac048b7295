// The grid of a simulation: its cells, where they lie, and what its fields mean. docs/fields.md has the formulas.
// Triples are x, y, z.
#pragma once

#include <map>
#include <optional>
#include <startile/runtime/cuboid.hpp>
#include <string>
#include <vector>

namespace startile::fields {

inline constexpr Index max_side = Index{1} << 30;
inline constexpr Index max_cells = Index{1} << 44;
/// Of an axis whose cells differ in volume or spacing.
inline constexpr Index max_uneven_side = Index{1} << 22;

/// The axes x, y and z are r, φ and z in a cylinder, and r, θ and φ in a sphere. Angles are in radians.
enum class System { cartesian, cylindrical, spherical };
inline constexpr std::array system_names{"cartesian", "cylindrical", "spherical"};

/// One axis of the whole grid. Each array is empty, or has a value for each cell, with any equal number of ghost cells
/// at both ends. An axis without arrays takes the grid's `spacing`.
struct Axis {
  std::vector<double> coordinates = {};      ///< They must increase.
  std::vector<double> inverse_spacing = {};  ///< g = di/dx. By default it comes from differences of the coordinates.
  std::vector<double> stretching = {};  ///< g̃ = dg/di, for second derivatives. Its default comes from differences too.
  /// The end cells of an axis that is not periodic lie on its walls, and have half the volume. Nothing if unknown.
  std::optional<bool> is_periodic = true;
  bool is_stretched = false;  ///< Counts as stretched even if its arrays are evenly spaced.

  bool operator==(const Axis&) const = default;
};

/// The settings of a Pencil Code run that define its quantities `uu`, `oo`, `aa`, `bb`, `jj`, `rho` and `TT`. They are
/// made from the fields `ux`, `uy`, `uz`, `ax`, `ay`, `az`, `lnrho` or `rho`, and `ss` or `lnTT`.
struct Physics {
  double mu0 = 1;
  std::array<double, 3> imposed_field = {};  ///< B_EXT, along the grid's own axes.
  bool has_linear_density = false;           ///< Whatever the density's field is called.
  bool has_linear_temperature = false;
  double gamma = 5.0 / 3;
  double cp = 1;
  double cs0 = 1;
  double rho0 = 1;
  /// Quantities that the run defines in another way, and "alfven" for Alfvén speeds. Each is refused with its reason.
  std::map<std::string, std::string> withheld = {};

  bool operator==(const Physics&) const = default;
};

/// The whole grid of a simulation, and the names of its fields.
struct Grid {
  std::vector<std::string> fields;
  Triple size = {};
  Triple ghosts = {};  ///< Valid layers around every block, which only derivatives read.
  std::optional<std::array<double, 3>> spacing =
      {};  ///< Of the axes that are evenly spaced. 0 leaves it to an axis's arrays.
  std::optional<System> system = System::cartesian;  ///< Nothing if unknown. Derivatives are then refused.
  std::array<Axis, 3> axes = {};
  std::optional<Physics> physics = {};
  std::string name = "the grid";  ///< For messages.

  /// Whether no axis is stretched, and the system is not known to be curved.
  [[nodiscard]] bool is_even() const;
};

}  // namespace startile::fields
