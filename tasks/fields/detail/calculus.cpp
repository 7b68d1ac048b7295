#include <startile/tasks/fields/detail/calculus.hpp>
#include <tuple>

namespace startile::fields::detail {

namespace {

constexpr int radius = 0;
constexpr int colatitude = 1;

/// Adds a term times a factor, which has no slot, and joins it to a like term.
void add(Expression& sum, Monomial term, const Monomial& factor) {
  term.coefficient *= factor.coefficient;
  term.over_r += factor.over_r;
  term.over_sine += factor.over_sine;
  term.cotangents += factor.cotangents;
  const auto kind = [](const Monomial& m) { return std::tuple(m.slot, m.orders, m.over_r, m.over_sine, m.cotangents); };
  const auto like = std::ranges::find(sum, kind(term), kind);
  like == sum.end() ? sum.push_back(term) : void(like->coefficient += term.coefficient);
  std::erase_if(sum, [](const Monomial& m) { return m.coefficient == 0; });
}

Expression derivative_of(const Expression& sum, int axis) {
  const auto minus = [](int power) { return -static_cast<double>(power); };
  Expression derivative;
  for (const Monomial& term : sum) {
    Monomial of_slot = term;
    ++of_slot.orders[axis];
    if (term.slot != Monomial::constant) add(derivative, of_slot, {});
    if (axis == radius) add(derivative, term, {.coefficient = minus(term.over_r), .over_r = 1});
    if (axis != colatitude) continue;
    add(derivative, term, {.coefficient = minus(term.over_sine), .cotangents = 1});
    add(derivative, term, {.coefficient = minus(term.cotangents), .over_sine = 2, .cotangents = -1});
  }
  return derivative;
}

/// 1/h, for the scale factors h = (1, 1, 1), (1, r, 1) or (1, r, r sin θ).
Monomial inverse_scale(System system, int axis) {
  const int of_sphere = system == System::spherical && axis == 2 ? 1 : 0;
  return {.over_r = system != System::cartesian && axis == 1 ? 1 : of_sphere, .over_sine = of_sphere};
}

/// Adds sign (∂ⱼ + ∂ⱼ ln hₖ) Aₖ / hⱼ.
void add_circulation(Expression& sum, double sign, const VectorExpression& vector, int j, int k, System system) {
  Expression inner = derivative_of(vector[k], j);
  const Monomial of_k = inverse_scale(system, k);
  for (const Monomial& term : vector[k]) {
    if (j == radius && of_k.over_r > 0) add(inner, term, {.over_r = 1});
    if (j == colatitude && of_k.over_sine > 0) add(inner, term, {.cotangents = 1});
  }
  Monomial factor = inverse_scale(system, j);
  factor.coefficient = sign;
  for (const Monomial& term : inner) add(sum, term, factor);
}

}  // namespace

VectorExpression curl_of(const VectorExpression& vector, System system) {
  VectorExpression curl;
  for (int i = 0; i < 3; ++i) {
    add_circulation(curl[i], 1, vector, (i + 1) % 3, (i + 2) % 3, system);
    add_circulation(curl[i], -1, vector, (i + 2) % 3, (i + 1) % 3, system);
  }
  return curl;
}

}  // namespace startile::fields::detail
