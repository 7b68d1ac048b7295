#pragma once

#include <startile/apps/radio/formats/main_table.hpp>

namespace startile::formats {

/// The first row in the main table of each of some fields.
using FirstRows = std::map<int, casa::rownr_t>;

/// Gives a recording, whose windows are there already, its phase centre, its frames of frequency and its names. Refuses
/// fields whose phase centres are over `tolerance` radians apart.
void read_labels(const MainTable& main, const FirstRows& chosen, double tolerance, Services services,
                 Recording& recording);

}  // namespace startile::formats
