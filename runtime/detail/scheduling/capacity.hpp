// What planners ask of a machine's description.
#pragma once

#include <startile/runtime/machine.hpp>

namespace startile::detail {

/// The most accelerators of one rank. StarPU keeps a bit for each memory in a word of 32, and the host's takes one.
inline constexpr Index max_accelerators = 31;

/// Whether it has a kernel for the load, whether or not it is asked to compute.
bool is_able(const WorkerGroup& group, const Load& load);
Index worker_count(const Rank& rank);
/// The memory of its smallest accelerator. With none, it is the largest `Index`.
Index least_device_bytes(const Rank& rank);
/// The bound on data buffers of the rank that has the lowest.
Index least_rank_bytes(const Machine& machine);

}  // namespace startile::detail
