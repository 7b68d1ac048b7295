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
  Result blank;  ///< A result that has only its box and its quantities' names.
  std::vector<Pass> passes;
  Index result_bytes = 0;
};

/// Returns the passes for a request, or throws InputError. If a histogram has no range, these passes only find its
/// range.
Passes passes_for(const Request& request, const Grid& grid, bool keeps_partials);
/// Refuses results that would not fit this machine beside their text.
void check_result_bytes(Index bytes);
/// Returns the pass that counts cells into histograms whose ranges `pass` has found.
Pass counting(const Pass& pass, Index bins);
/// Refuses a histogram without a range, for jobs that can read their cells only once.
void require_range(const Request& request);
/// Returns the recipe's table, followed by the edges that follow from the ranges of its quantities' histograms.
std::vector<double> table_for(const Pass& pass, const Result& result);
/// Refuses a block that is not a part of the grid.
void check_block(const Cuboid& block, const Grid& grid);

}  // namespace startile::fields::detail
