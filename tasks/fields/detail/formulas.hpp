// The names of a request, resolved: which slots there are, and how each reported quantity is made of them.
#pragma once

#include <startile/codelets/fields/recipe.hpp>
#include <startile/tasks/fields/request.hpp>

namespace startile::fields::detail {

/// Slots are the grid's fields, and then the steps, each after those that it takes.
struct Formulas {
  std::vector<Recipe::Step> steps;
  std::vector<Recipe::Measure> measures;
  std::vector<std::string> names;  ///< Of the measures.
};

Formulas formulas_for(const Request& request, const Grid& grid);

/// A name of the user's for a message.
std::string quoted(const std::string& name);

}  // namespace startile::fields::detail
