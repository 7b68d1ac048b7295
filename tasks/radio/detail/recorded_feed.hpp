// Feeds recorded data to imaging.
#pragma once

#include <startile/tasks/radio/detail/imager.hpp>
#include <startile/tasks/radio/detail/wide/wide_plan.hpp>

namespace startile::radio::detail {

/// Returns a feed that streams the Stokes parameter of each band's recipe. It drops baselines that would alias, and
/// weights the rest by a grid that sums the rows of all the graph's ranks.
template <class V>
std::unique_ptr<Feed<V>> recorded_feed(Graph& graph, const Field& field, const Observation& observation,
                                       const Weighting& weighting);

/// Returns the feeds of this rank's channels. A batch that the plan gathers is read at once, and its feeds give it from
/// memory. Other feeds stream. The first call is collective. The arguments must outlive the result.
template <class V>
FeedSource<V> recorded_feeds(Graph& graph, std::span<const ChannelGroup> channels, const std::vector<int>& stokes,
                             const WideSurvey& survey, const Assignment& assignment);

}  // namespace startile::radio::detail
