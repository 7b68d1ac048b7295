// Times the links: between the host and an accelerator, and between ranks.
#pragma once

#include <startile/runtime/detail/session/session_state.hpp>

namespace startile::detail {

/// Both ways, a few times at each size in bytes that fits the memory.
std::vector<Observation> time_device_link(SessionState& state, int worker, const std::vector<Index>& sizes);
/// Between the first rank and the last. Collective; the samples are on rank 0.
Observation time_network(SessionState& state, const std::vector<Index>& sizes);

}  // namespace startile::detail
