#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/formulas.hpp>
#include <startile/tasks/fields/detail/run_quantities.hpp>

namespace startile::fields::detail {

std::string quoted(const std::string& name) { return fmt::format("'{:.80}'", name); }

namespace {

constexpr std::size_t max_derived = 64;

class Resolver {
 public:
  Resolver(const Request& request, const Grid& grid, Steps& steps) : grid_(grid), steps_(steps), run_(grid, steps) {
    if (request.derived.size() > max_derived)
      throw InputError(fmt::format("there are more than {} derived quantities", max_derived));
    const auto refuse_twice = [&](const std::string& name) {
      throw InputError(fmt::format("the name {} is used twice in {}", quoted(name), grid.name));
    };
    for (std::size_t n = 0; n < grid.fields.size(); ++n) {
      if (!known_.emplace(grid.fields[n], Slots{static_cast<int>(n)}).second) refuse_twice(grid.fields[n]);
    }
    for (const Derived& one : request.derived) {
      if (known_.contains(one.name) || !derived_.emplace(one.name, &one).second) refuse_twice(one.name);
    }
  }

  void report(const std::string& name) {
    const Slots of = slots(name, parameter("fields"));
    Recipe::Measure measure{of.size() == 1 ? FIELD : of.size() == 3 ? VECTOR : ALFVEN, {}};
    measure.of.fill(of[0]);
    std::ranges::copy(of, measure.of.begin());
    formulas.measures.push_back(measure);
    formulas.names.push_back(name);
    formulas.are_speeds.push_back(is_speed(of));
  }

  Formulas formulas;

 private:
  [[nodiscard]] bool is_speed(const Slots& of) const {
    const Recipe::Step* step = steps_.maker_of(of[0]);
    return of.size() == 4 || (step != nullptr && step->operation == SPEED);
  }

  [[nodiscard]] bool is_vector(const std::string& name) const {
    if (const auto at = derived_.find(name); at != derived_.end())
      return at->second->kind == Derived::Kind::vector || at->second->kind == Derived::Kind::curl;
    return run_.has(name) && std::ranges::count(RunQuantities::vector_names, name) > 0 &&
           std::ranges::count(grid_.fields, name) == 0;
  }

  /// Returns a name's slots: one for a scalar, three for a vector, and four for an ALFVEN measure. `user` names the
  /// parameter that asks, in a refusal.
  Slots slots(const std::string& name, const std::string& user) {
    if (const auto at = known_.find(name); at != known_.end()) return at->second;
    if (const auto at = derived_.find(name); at != derived_.end()) return known_[name] = derive(*at->second);
    if (run_.has(name)) return run_.slots(name);
    if (name.size() > 1 && name.back() >= 'x' && name.back() <= 'z') {
      std::string stem = name.substr(0, name.size() - 1);
      if (!derived_.contains(stem) && (stem.back() == '.' || stem.back() == '_')) stem.pop_back();
      if (is_vector(stem) && !open_.contains(stem)) return {slots(stem, user)[name.back() - 'x']};
    }
    constexpr std::size_t most_listed = 64;
    const std::span listed(grid_.fields.data(), std::min(grid_.fields.size(), most_listed));
    throw InputError(fmt::format(
        "{} names {}, which is no field of {}; it has {}{}", user, quoted(name), grid_.name, fmt::join(listed, ", "),
        grid_.fields.size() > most_listed ? ", ..."
        : grid_.physics                   ? ", and a run may offer uu, oo, aa, bb, jj, rho and TT"
        : grid_.fields.size() == 1        ? fmt::format(" (see {} and {})", parameter("merge"), parameter("name"))
                                          : ""));
  }

  Slots derive(const Derived& one) {
    const auto kind = static_cast<std::size_t>(one.kind);
    const std::string user = fmt::format("{} {}", parameter(Derived::kind_names.at(kind)), quoted(one.name));
    if (!open_.insert(one.name).second) throw InputError(user + " is made from itself");
    Slots of;
    for (const std::string& name : one.of) {
      const Slots more = slots(name, user);
      if (is_speed(more)) throw InputError(fmt::format("{} cannot take the Alfven speed {}", user, quoted(name)));
      of.insert(of.end(), more.begin(), more.end());
    }
    open_.erase(one.name);
    constexpr std::array<std::size_t, 5> counts{3, 4, 1, 6, 3};
    constexpr std::array needs{"three components", "three components and a density", "one scalar",
                               "two vectors, or two scalars", "three components"};
    if (one.kind == Derived::Kind::dot && of.size() == 2) return {steps_.add(PRODUCT, of)};
    if (of.size() != counts[kind])
      throw InputError(fmt::format("{} takes {}, and is given {} components", user, needs[kind], of.size()));
    if (one.kind == Derived::Kind::exp) return {steps_.add(EXPONENTIAL, of)};
    if (one.kind == Derived::Kind::dot) return {steps_.add(DOT, of)};
    if (one.kind == Derived::Kind::alfven) return run_.alfven_speed(of, user);
    return one.kind == Derived::Kind::curl ? steps_.curl(of, user) : of;
  }

  const Grid& grid_;
  Steps& steps_;
  RunQuantities run_;
  std::map<std::string, Slots> known_;
  std::map<std::string, const Derived*> derived_;
  std::set<std::string> open_;
};

}  // namespace

Formulas formulas_for(const Request& request, const Grid& grid, Metric& metric, Table& table) {
  Steps steps(grid, metric, table);
  Resolver resolver(request, grid, steps);
  std::set<std::string> reported;
  for (const std::string& name : request.fields.value_or(grid.fields)) {
    if (!reported.insert(name).second)
      throw InputError(fmt::format("{} names {} twice", parameter("fields"), quoted(name)));
    resolver.report(name);
  }
  for (const Derived& one : request.derived) {
    if (!reported.contains(one.name)) resolver.report(one.name);
  }
  if (resolver.formulas.measures.empty()) throw InputError("there is nothing to report of " + grid.name);
  resolver.formulas.steps = std::move(steps.all);
  return std::move(resolver.formulas);
}

}  // namespace startile::fields::detail
