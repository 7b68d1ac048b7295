// Vector calculus in a grid's coordinates, done on symbols. Derivatives are expanded by the product rule, so that in
// the end finite differences act only on stored fields.
#pragma once

#include <startile/tasks/fields/grid.hpp>

namespace startile::fields::detail {

/// coefficient (1/r)^a (1/sin θ)^b (cot θ)^c, times a derivative of a slot.
struct Monomial {
  static constexpr int constant = -1;

  int slot = constant;
  double coefficient = 1;
  std::array<int, 3> orders = {};  ///< Of the derivative along x, y and z.
  int over_r = 0;
  int over_sine = 0;
  int cotangents = 0;

  [[nodiscard]] int order() const { return orders[0] + orders[1] + orders[2]; }
};

/// A sum. Its terms keep the order in which they arose, so that its bits do not depend on how slots are numbered.
using Expression = std::vector<Monomial>;
using VectorExpression = std::array<Expression, 3>;

VectorExpression curl_of(const VectorExpression& vector, System system);

}  // namespace startile::fields::detail
