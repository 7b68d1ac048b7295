#pragma once

#include <startile/tasks/lens.hpp>

namespace startile::lens::detail {

/// Submits the work of `points` for one redshift, on arrays that may be on the graph's `gpu`. No coordinate is checked.
/// `rays` has planes of x and y, and `maps` a plane for each map that `points` gives.
void trace_arrays(Graph& graph, const Model& model, double z_source, In<double> rays, View<double> maps,
                  bool with_potential);

}  // namespace startile::lens::detail
