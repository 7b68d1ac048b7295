// What the planner must know of recorded data, from its headers and coordinates.
#pragma once

#include <startile/tasks/radio/detail/plan.hpp>
#include <startile/tasks/radio/observation.hpp>

namespace startile::radio::detail {

/// Returns a survey of each channel, with one image for each polarisation. It reads some of the coordinates for
/// `image`, but all for w-projection, whose table grows with the largest w, and for `predict`, which must find any
/// fault before it writes. Each window is read once, however many channels it serves.
std::vector<Survey> survey_channels(std::span<const ChannelGroup> channels, const Request& request, Direction direction,
                                    int polarisations);

}  // namespace startile::radio::detail
