// The components of a model as a text list of sources, in the format that DP3 and LSMTool read.
#pragma once

#include <functional>
#include <startile/apps/radio/formats/direction.hpp>
#include <startile/tasks/radio/components.hpp>
#include <string_view>

namespace startile::formats {

/// Passes the list's text to `write`, in pieces and in order. The list has a line for each component of `model`, whose
/// pixels are those of `field` around `centre`. Components with a scale must have the Gaussian shape. A model with no
/// terms gives only the first line. A component beyond the horizon has no position, and is left out.
void write_source_list(const radio::SpectralModel& model, const radio::Field& field, const Direction& centre,
                       const std::function<void(std::string_view)>& write);

}  // namespace startile::formats
