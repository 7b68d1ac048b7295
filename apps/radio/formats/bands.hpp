// From recordings to the bands that a job images.
#pragma once

#include <startile/apps/radio/formats/recording.hpp>
#include <startile/tasks/radio/observation.hpp>

namespace startile::formats {

/// Returns the chosen channels of each window that has any. With `stokes`, which is 1 to 4 for I, Q, U and V, it sets
/// their recipes, and refuses a window that does not give that parameter. `name` is what messages call the recording.
radio::Observation bands_of(const std::string& name, const Recording& recording, const Range& channels,
                            std::optional<int> stokes);

/// Refuses an input whose samples would not land in this field where those of the first input do. `advice` ends the
/// message about centres that differ.
void check_same_centre(const std::string& first_name, const Direction& first, const std::string& name,
                       const Direction& centre, const radio::Field& field, const std::string& advice = "");

}  // namespace startile::formats
