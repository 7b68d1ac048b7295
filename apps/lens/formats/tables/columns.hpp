// What the names and units in a table's heading mean.
#pragma once

#include <span>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// What a column of a lens catalogue may hold. The position is `x` and `y` in arcsec, or `ra` and `dec` in degrees.
enum class Quantity { id, x, y, ra, dec, z, a, b, angle, mag, profile, ellipticity, core, cut, v_disp };

inline constexpr std::size_t quantity_count = static_cast<std::size_t>(Quantity::v_disp) + 1;

/// Returns the quantity's usual name.
std::string_view name_of(Quantity quantity);

struct Column {
  std::string text;  ///< As the heading has it.
  std::string unit;  ///< In its usual spelling, if it is known. Empty if none is given.
  std::optional<Quantity> quantity;
  std::size_t rank = 0;  ///< Of the name among the quantity's names. Where two columns hold it, the lower rank wins.
};

/// Reads a name that may carry a unit, as in `x (arcsec)`, `RA[deg]` and `core_kpc`.
Column column_named(std::string_view text);

/// Returns the column that best names the quantity.
std::optional<std::size_t> find_column(std::span<const Column> columns, Quantity quantity);
/// Whether the columns include x and y, or RA and Dec, and none is called by a number.
bool names_a_position(std::span<const Column> columns);

/// Returns a known unit's usual spelling; an empty string for dashes and the like; or else the text in lower case.
std::string unit_named(std::string_view text);
bool is_known_unit(std::string_view usual_spelling);

}  // namespace startile::formats
