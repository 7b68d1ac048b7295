// Conversions between frames, by casacore's measures. Those are slow to load, so they are a library of their own.
#pragma once

#include <cstdint>
#include <startile/apps/radio/formats/direction.hpp>
#include <string>

namespace casacore {
class Table;
}

namespace startile::formats {

/// A field's PHASE_DIR, as a Measurement Set stores it.
struct StoredCentre {
  int field = 0;
  std::uint64_t first_row = 0;  ///< The field's first row in the main table.
  Direction numbers;
  std::string frame;      ///< casacore's name for it, or its code in digits.
  std::string uvw_frame;  ///< Empty if the UVW column names none.
  bool moves = false;     ///< The direction follows an ephemeris or a polynomial.
};

/// Both functions throw casacore's errors. One thread at a time may call them.
struct Measures {
  /// `mjd` is the time of the observation, on which FK4 depends slightly, or 0 for none.
  Direction (*to_j2000)(const Direction& direction, double mjd);
  /// In J2000 or ICRS, at the time of the field's first row and the position of the first antenna.
  Direction (*field_centre)(const casacore::Table& set, const casacore::Table& fields, const StoredCentre& stored);
};

}  // namespace startile::formats

extern "C" const startile::formats::Measures* startile_radio_measures();
