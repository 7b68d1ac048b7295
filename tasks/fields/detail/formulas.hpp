// The names of a request, resolved: which slots there are, and how each reported quantity is made of them.
#pragma once

#include <startile/tasks/fields/detail/steps.hpp>

namespace startile::fields::detail {

/// Slots are the grid's fields, and then the steps, each after those that it takes.
struct Formulas {
  std::vector<Recipe::Step> steps;
  std::vector<Recipe::Measure> measures;
  std::vector<std::string> names;  ///< One name for each measure.
  std::vector<bool> are_speeds;    ///< An Alfvén speed has no `rms_exp`.
};

Formulas formulas_for(const Request& request, const Grid& grid, Metric& metric, Table& table);

/// Returns a user's name in quotes, shortened for a message.
std::string quoted(const std::string& name);

}  // namespace startile::fields::detail
