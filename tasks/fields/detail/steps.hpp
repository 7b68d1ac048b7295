// The steps that make derived fields, and the table of numbers that they need. Slots are the grid's fields, and then
// the steps' results.
#pragma once

#include <startile/codelets/fields/recipe.hpp>
#include <startile/tasks/fields/detail/metric.hpp>

namespace startile::fields::detail {

using Slots = std::vector<int>;

/// The numbers that kernels look up: see `Factor` and `Summand`.
class Table {
 public:
  /// Equal values are stored once.
  Factor add(AxisValues values);
  /// Returns the place of the first.
  int add(const std::vector<Summand>& summands);

  std::vector<double> numbers;

 private:
  int extend(Index count);

  std::map<AxisValues, int> places_;
};

/// Each call adds steps, and returns the slots of their results.
class Steps {
 public:
  Steps(const Grid& grid, Metric& metric, Table& table) : grid_(grid), metric_(metric), table_(table) {}

  /// Adds an operation that reads no neighbouring cells.
  int add(int operation, const Slots& of, double divisor = 1);
  /// Adds a sum of finite differences. `beside` is any slot that is read in the same pass.
  int combination(const Expression& sum, int beside, double divisor = 1);
  /// Adds the sum of a slot and a constant.
  int shifted(int slot, double constant);
  /// Where a component is itself a derivative of stored fields, the curl is expanded down to those, so that the
  /// stencil's ghost layers suffice. `user` is for refusals.
  Slots curl(const Slots& of, const std::string& user, double divisor = 1);

  /// The step that makes a slot. Null for a stored field.
  [[nodiscard]] const Recipe::Step* maker_of(int slot) const;

  std::vector<Recipe::Step> all;

 private:
  int add(Recipe::Step step, const Slots& of);
  [[nodiscard]] Expression expression_of(int slot) const;

  const Grid& grid_;
  Metric& metric_;
  Table& table_;
  std::map<int, Expression> first_derivatives_;
};

}  // namespace startile::fields::detail
