// Streams recorded data into a job, a chunk at a time.
#pragma once

#include <startile/tasks/radio/detail/imager.hpp>
#include <startile/tasks/radio/weighting.hpp>

namespace startile::radio::detail {

/// Reads some of the coordinates for `image`, but all for w-projection, whose table grows with the largest w, and for
/// `predict`, which must find any fault before it writes.
Survey survey_of(const Observation& observation, const Request& request, const Weighting& weighting,
                 Direction direction);

/// Returns a feed that refers to the observation. For imaging, it forms the Stokes parameter, drops baselines that
/// would alias, and weights the rest.
template <class V>
std::unique_ptr<Feed<V>> recorded_feed(Graph& graph, const Field& field, const Observation& observation,
                                       Direction direction, const Weighting& weighting);

}  // namespace startile::radio::detail
