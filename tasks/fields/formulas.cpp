#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <set>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/formulas.hpp>

namespace startile::fields::detail {

std::string quoted(const std::string& name) { return fmt::format("'{:.80}'", name); }

namespace {

using Slots = std::vector<int>;
constexpr std::size_t max_derived = 64;

class Resolver {
 public:
  Resolver(const Request& request, const Grid& grid) : grid_(grid) {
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
    const Slots of = slots(name, "`--fields`");
    Recipe::Measure measure{of.size() == 1 ? FIELD : of.size() == 3 ? VECTOR : ALFVEN, {}};
    measure.of.fill(of[0]);
    std::ranges::copy(of, measure.of.begin());
    formulas.measures.push_back(measure);
    formulas.names.push_back(name);
  }

  Formulas formulas;

 private:
  /// One for a scalar, three for a vector, and four for an Alfvén speed. `user` is for the refusal.
  Slots slots(const std::string& name, const std::string& user) {
    if (const auto at = known_.find(name); at != known_.end()) return at->second;
    if (const auto at = derived_.find(name); at != derived_.end()) return known_[name] = derive(*at->second);
    if (name.size() > 1 && name.back() >= 'x' && name.back() <= 'z') {
      std::string stem = name.substr(0, name.size() - 1);
      if (!derived_.contains(stem) && (stem.back() == '.' || stem.back() == '_')) stem.pop_back();
      const auto at = derived_.find(stem);
      const bool is_vector = at != derived_.end() &&
                             (at->second->kind == Derived::Kind::vector || at->second->kind == Derived::Kind::curl);
      if (is_vector && !open_.contains(stem)) return {slots(stem, user)[name.back() - 'x']};
    }
    constexpr std::size_t most_listed = 64;
    const std::span listed(grid_.fields.data(), std::min(grid_.fields.size(), most_listed));
    throw InputError(fmt::format("{} names {}, which is no field of {}; it has {}{}", user, quoted(name), grid_.name,
                                 fmt::join(listed, ", "),
                                 grid_.fields.size() > most_listed ? ", ..."
                                 : grid_.fields.size() == 1        ? " (see `--merge` and `--name`)"
                                                                   : ""));
  }

  int add_step(int operation, const Slots& of, std::array<int, 2> axes = {}) {
    Recipe::Step& step = formulas.steps.emplace_back(Recipe::Step{operation, {}, axes});
    step.of.fill(of[0]);
    std::ranges::copy(of, step.of.begin());
    return static_cast<int>(grid_.fields.size() + formulas.steps.size()) - 1;
  }

  Slots derive(const Derived& one) {
    const auto kind = static_cast<std::size_t>(one.kind);
    const std::string user = fmt::format("`--{}` {}", Derived::kind_names.at(kind), quoted(one.name));
    if (!open_.insert(one.name).second) throw InputError(user + " is made from itself");
    Slots of;
    for (const std::string& name : one.of) {
      const Slots more = slots(name, user);
      if (more.size() == 4) throw InputError(fmt::format("{} cannot take the Alfven speed {}", user, quoted(name)));
      of.insert(of.end(), more.begin(), more.end());
    }
    open_.erase(one.name);
    constexpr std::array<std::size_t, 5> counts{3, 4, 1, 6, 3};
    constexpr std::array needs{"three components", "three components and a log density", "one scalar",
                               "two vectors, or two scalars", "three components"};
    if (one.kind == Derived::Kind::dot && of.size() == 2) return {add_step(PRODUCT, of)};
    if (of.size() != counts[kind])
      throw InputError(fmt::format("{} takes {}, and is given {} components", user, needs[kind], of.size()));
    if (one.kind == Derived::Kind::exp) return {add_step(EXPONENTIAL, of)};
    if (one.kind == Derived::Kind::dot) return {add_step(DOT, of)};
    if (one.kind != Derived::Kind::curl) return of;
    const auto component = [&](int j, int k) { return add_step(CURL, {of[k], of[j]}, {j, k}); };
    return {component(1, 2), component(2, 0), component(0, 1)};
  }

  const Grid& grid_;
  std::map<std::string, Slots> known_;
  std::map<std::string, const Derived*> derived_;
  std::set<std::string> open_;
};

}  // namespace

Formulas formulas_for(const Request& request, const Grid& grid) {
  Resolver resolver(request, grid);
  std::set<std::string> reported;
  for (const std::string& name : request.fields.value_or(grid.fields)) {
    if (!reported.insert(name).second) throw InputError(fmt::format("`--fields` names {} twice", quoted(name)));
    resolver.report(name);
  }
  for (const Derived& one : request.derived) {
    if (!reported.contains(one.name)) resolver.report(one.name);
  }
  if (resolver.formulas.measures.empty()) throw InputError("there is nothing to report of " + grid.name);
  return std::move(resolver.formulas);
}

}  // namespace startile::fields::detail
