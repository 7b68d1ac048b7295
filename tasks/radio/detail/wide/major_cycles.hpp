// Runs a planned job: the images of all channels and polarisations, and CLEAN's major cycles.
#pragma once

#include <startile/tasks/radio/detail/wide/wide_plan.hpp>
#include <startile/tasks/radio/imaging.hpp>

namespace startile::radio::detail {

/// Writes the images to `sets`, divided by the sums of their weights. The weighting, the cleaning and the Stokes
/// parameters are those of the survey, not of `imaging`. Collective.
template <class V>
ImagingResult run_imaging(Graph& graph, const WideSurvey& survey, const WidePlan& plan, const FeedSource<V>& feeds,
                          const Imaging& imaging, std::span<const ImageSet> sets);

}  // namespace startile::radio::detail
