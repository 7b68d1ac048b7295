// The functions that StarPU's workers and schedulers call for our tasks.
#pragma once

#include <startile/runtime/detail/execution/graph_state.hpp>

namespace startile::detail {

/// Gives a codelet its functions and its model.
void describe(Codelet& codelet, const Load& load, const Engine& engine);
/// Has StarPU's task run ours, time it, and hand it back to its graph.
void attach(Task& task, starpu_task& made);

}  // namespace startile::detail
