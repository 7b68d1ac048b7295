// Takes predicted visibilities to recorded data. A row is written once, with all polarisations and with all the output
// channels of a batch.
#pragma once

#include <startile/tasks/radio/detail/feed.hpp>
#include <startile/tasks/radio/observation.hpp>

namespace startile::radio::detail {

/// Returns a feed of coordinates for each channel of a batch. All must be cut alike, and must be filled in each of the
/// polarisations. One call to a window writes about `block_samples` samples.
template <class V>
std::vector<std::unique_ptr<Feed<V>>> writing_feeds(Graph& graph, std::span<const ChannelGroup> channels,
                                                    const std::vector<int>& stokes, Index block_samples);

}  // namespace startile::radio::detail
