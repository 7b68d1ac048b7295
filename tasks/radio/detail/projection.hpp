// What w-projection adds to a job: its grid, and the table of its kernels.
#pragma once

#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

void check_projection(const Request& request);
/// Returns a plan with the kernels that the survey predicts. `make_table` puts the real ones in their place.
Plan projection_plan(const Request& request, const Survey& survey);

template <class T>
struct KernelTable {
  Tile<Projector> kernels;
  Tile<std::complex<T>> taps;
};

/// Sets the plan's kernels for the largest |w| of all ranks, and submits the tasks that tabulate them. Each
/// rank makes its own. Collective.
template <class T>
KernelTable<T> make_table(Graph& graph, const Request& request, const Survey& survey, double w_most, Plan& plan);

}  // namespace startile::radio::detail
