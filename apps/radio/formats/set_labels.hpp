#pragma once

#include <startile/apps/radio/formats/main_table.hpp>

namespace startile::formats {

/// Gives a recording, whose windows are there already, its phase centre, its frames of frequency and its names.
/// `first_row` is the field's first row in the main table.
void read_labels(const MainTable& main, int field, casa::rownr_t first_row, Services services, Recording& recording);

}  // namespace startile::formats
