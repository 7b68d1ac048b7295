// The statistics of fields, cell by cell, with sums kept bit by bit.
#pragma once

#include <startile/tasks/fields/result.hpp>

namespace startile::reference {

/// Rounded once.
double exact_sum(const std::vector<double>& terms);
double own_exp(double t);

struct Cell {
  Triple place;
  double v;
  double e;
  double volume = 1;
};

/// The cells come in the order of their indices.
fields::Statistics statistics(const std::vector<Cell>& cells, bool skip_nan);
/// With `integral`, and with averages over the cells' volumes if `is_over_volume`.
fields::Statistics weighted_statistics(const std::vector<Cell>& cells, bool skip_nan, bool is_over_volume);
/// Those below, each bin's, and those above.
std::vector<Index> histogram(const std::vector<Cell>& cells, const std::vector<double>& edges);

}  // namespace startile::reference
