// From a request and a grid to recipes. Quantities that share a field are in one pass, so each field is read once.
#pragma once

#include <memory>
#include <startile/codelets/fields/recipe.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::fields::detail {

struct Pass {
  std::shared_ptr<const Recipe> recipe;
  std::vector<int> fields;      ///< The grid's field for each input.
  std::vector<int> quantities;  ///< The result's quantity for each measure.
};

struct Passes {
  Result blank;  ///< With its box, and its quantities' names.
  std::vector<Pass> passes;
  Index result_bytes = 0;
};

/// Refuses what cannot be done. Without a range, a histogram's pass only finds one: see `counting`.
Passes passes_for(const Request& request, const Grid& grid, bool keeps_partials);
/// Refuses results that would not fit this machine beside their text.
void check_result_bytes(Index bytes);
/// The second pass of such a histogram.
Pass counting(const Pass& pass, Index bins);
/// For jobs that go through their cells once.
void require_range(const Request& request);
/// The recipe's table, and then the edges that follow from the ranges of its quantities' histograms.
std::vector<double> table_for(const Pass& pass, const Result& result);
/// Refuses a block that is not a part of the grid.
void check_block(const Cuboid& block, const Grid& grid);

}  // namespace startile::fields::detail
