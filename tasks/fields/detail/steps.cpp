#include <cstring>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/steps.hpp>

namespace startile::fields::detail {

namespace {

/// The differences are 60, 180 and 720 times the derivatives. Summands share the last, and are divided once.
constexpr double common_denominator = 720;

double denominator_of(const Summand& summand) {
  return summand.axes[0] < 0 ? 1 : summand.axes[1] < 0 ? 60 : summand.axes[0] == summand.axes[1] ? 180 : 720;
}

int highest_order(const Expression& sum) {
  int order = 0;
  for (const Monomial& term : sum) order = std::max(order, term.order());
  return order;
}

}  // namespace

int Table::extend(Index count) {
  const Index at = std::ssize(numbers);
  if (at + count > Index{1} << 26)
    throw InputError("the factors of the weights and derivatives would take over 512 MiB");
  numbers.resize(at + count);
  return narrow(at);
}

Factor Table::add(AxisValues values) {
  if (std::ranges::count(values, values[0]) == std::ssize(values)) values.resize(1);
  const auto [place, is_new] = places_.try_emplace(values);
  if (is_new) {
    place->second = extend(std::ssize(values));
    std::ranges::copy(values, numbers.begin() + place->second);
  }
  return {place->second, values.size() > 1 ? 1 : 0};
}

int Table::add(const std::vector<Summand>& summands) {
  static_assert(sizeof(Summand) % sizeof(double) == 0);
  const std::span bytes = std::as_bytes(std::span(summands));
  const int at = extend(std::ssize(bytes) / Index{sizeof(double)});
  if (!bytes.empty()) std::memcpy(numbers.data() + at, bytes.data(), bytes.size());
  return at;
}

int Steps::add(Recipe::Step step, const Slots& of) {
  step.of.fill(of[0]);
  std::ranges::copy(of, step.of.begin());
  all.push_back(step);
  return static_cast<int>(grid_.fields.size() + all.size()) - 1;
}

int Steps::add(int operation, const Slots& of, double divisor) {
  return add({.operation = operation, .divisor = divisor}, of);
}

const Recipe::Step* Steps::maker_of(int slot) const {
  return slot < std::ssize(grid_.fields) ? nullptr : &all[slot - grid_.fields.size()];
}

int Steps::combination(const Expression& sum, int beside, double divisor) {
  const double denominator = highest_order(sum) > 0 ? common_denominator : 1;
  Recipe::Step step{.operation = COMBINATION, .divisor = divisor * denominator};
  Slots of;
  std::vector<Summand> summands;
  const auto add_summand = [&](const Monomial& term, bool is_stretching) {
    const bool has_geometry = term.order() + term.over_r + term.over_sine + term.cotangents > 0;
    Summand summand{{}, -1, {-1, -1}, 0};
    std::array<AxisValues, 3> factors;
    for (int a = 0, taken = 0; a < 3; ++a) {
      if (term.orders[a] > 0 && metric_.is_flat(a)) return;
      const bool stretches = is_stretching && term.orders[a] == 2;
      factors[a] = has_geometry ? metric_.factor(term, a, stretches) : AxisValues{1};
      if (std::ranges::count(factors[a], 0) == std::ssize(factors[a])) return;
      for (int n = stretches ? 1 : 0; n < term.orders[a]; ++n) summand.axes[taken++] = a;
    }
    for (double& value : factors[2]) value *= term.coefficient * (denominator / denominator_of(summand));
    for (int a = 0; a < 3; ++a) {
      summand.factors[a] = table_.add(factors[a]);
      step.varies = step.varies || summand.factors[a].step != 0;
    }
    if (term.slot != Monomial::constant) {
      if (std::ranges::count(of, term.slot) == 0) of.push_back(term.slot);
      summand.operand = narrow(std::ranges::find(of, term.slot) - of.begin());
      for (const int a : summand.axes) {
        if (a >= 0) step.reach.at(summand.operand)[a] = STENCIL;
      }
    }
    summands.push_back(summand);
  };
  for (const Monomial& term : sum) {
    add_summand(term, false);
    if (std::ranges::count(term.orders, 2) > 0) add_summand(term, true);
  }
  step.summands_at = table_.add(summands);
  step.summands = narrow(std::ssize(summands));
  return add(step, of.empty() ? Slots{beside} : of);
}

Expression Steps::expression_of(int slot) const {
  const auto at = first_derivatives_.find(slot);
  return at != first_derivatives_.end() ? at->second : Expression{{.slot = slot}};
}

int Steps::shifted(int slot, double constant) {
  if (constant == 0) return slot;
  const int result = combination({{.slot = slot}, {.coefficient = constant}}, slot);
  if (first_derivatives_.contains(slot))
    (first_derivatives_[result] = expression_of(slot)).push_back({.coefficient = constant});
  return result;
}

Slots Steps::curl(const Slots& of, const std::string& user, double divisor) {
  metric_.prepare_derivatives(user);
  const bool is_first = std::ranges::none_of(of, [&](int slot) { return first_derivatives_.contains(slot); });
  const VectorExpression curl = curl_of({expression_of(of[0]), expression_of(of[1]), expression_of(of[2])},
                                        grid_.system.value_or(System::cartesian));
  Slots components;
  for (int i = 0; i < 3; ++i) {
    const std::array axes{(i + 1) % 3, (i + 2) % 3};
    Recipe::Step on_even_grid{.operation = CURL, .axes = axes};
    for (int n = 0; n < 2; ++n) on_even_grid.reach[n][axes[n]] = metric_.is_flat(axes[n]) ? 0 : STENCIL;
    components.push_back(is_first && metric_.is_even() && divisor == 1
                             ? add(on_even_grid, {of[axes[1]], of[axes[0]]})
                             : combination(curl[i], expression_of(of[axes[0]]).at(0).slot, divisor));
    if (is_first && divisor == 1 && !curl[i].empty()) first_derivatives_[components.back()] = curl[i];
  }
  return components;
}

}  // namespace startile::fields::detail
