// Where components may lie.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/detail/clean/areas.hpp>

namespace startile::radio::detail {

/// Returns whether some pixels lie beyond the horizon.
bool reaches_horizon(const Field& field);
/// Returns the pixels within the horizon.
Mask sky_mask(const Areas& areas, const Field& field);
/// Returns the pixels within the horizon that the settings' mask and border allow, for every scale.
Mask given_mask(const Areas& areas, const Field& field, const Cleaning& cleaning);
/// Returns those of the given mask's pixels in which each layer of the model has a component.
Mask automatic_mask(const Areas& areas, const Field& field, const Cleaning& cleaning, const SkyModel& model);

}  // namespace startile::radio::detail
