/// \file
/// Exact statistics of 3-D fields as task graphs, from snapshots or from tiles. The `Reducer` of fields/reducer.hpp
/// computes the same statistics without a graph.
#pragma once

#include <startile/tasks/fields/blocks.hpp>
#include <startile/tasks/fields/reduce.hpp>
