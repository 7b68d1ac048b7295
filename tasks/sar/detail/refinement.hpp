// Measures each date's constant shift: by correlation on chips, and for TOPS by spectral diversity where bursts
// overlap.
#pragma once

#include <startile/tasks/sar/detail/stack.hpp>

namespace startile::sar::detail {

/// Returns the pixels that the refinement resamples for each date.
Index refinement_pixels(const Stack& stack);

/// Sets the shifts of the secondaries that have no known one, and whether they are refined. Collective.
void refine(Graph& graph, const std::shared_ptr<const Stack>& stack, std::vector<DateResult>& secondaries);

}  // namespace startile::sar::detail
