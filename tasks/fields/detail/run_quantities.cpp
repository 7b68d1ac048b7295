#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/portable.hpp>
#include <startile/tasks/fields/detail/run_quantities.hpp>

namespace startile::fields::detail {

namespace {

void check_positive(double value, const char* setting, const Grid& grid) {
  if (!(value > 0 && std::isfinite(value)))
    throw InputError(fmt::format("{} of {} is {}, and must be above 0", setting, grid.name, value));
}

}  // namespace

bool RunQuantities::has(const std::string& name) const {
  return grid_.physics && std::ranges::count(vector_names, name) + std::ranges::count(scalar_names, name) > 0;
}

std::optional<int> RunQuantities::field(const std::string& name) const {
  const auto at = std::ranges::find(grid_.fields, name);
  return at == grid_.fields.end() ? std::nullopt : std::optional(narrow(at - grid_.fields.begin()));
}

int RunQuantities::needed_field(const std::vector<std::string>& names) const {
  for (const std::string& name : names) {
    if (const std::optional<int> slot = field(name)) return *slot;
  }
  throw InputError(
      fmt::format("{} needs the field {}, which {} does not have", asked_, fmt::join(names, " or "), grid_.name));
}

void RunQuantities::check_offered(const std::string& name, const std::string& user) const {
  if (!grid_.physics) return;
  const auto at = grid_.physics->withheld.find(name);
  if (at != grid_.physics->withheld.end())
    throw InputError(fmt::format("{} cannot be given for {}: {}", user, grid_.name, at->second));
}

bool RunQuantities::is_linear_density(int slot) const {
  if (const Recipe::Step* step = steps_.maker_of(slot)) return step->operation == EXPONENTIAL;
  const std::string& path = grid_.fields[slot];
  std::string name = path.substr(path.rfind('/') + 1);
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  if (name == "rho" || name == "density" || name == "vtxbuf_rho") return true;
  return grid_.physics && grid_.physics->has_linear_density && !(name == "lnrho" && field("rho"));
}

Slots RunQuantities::slots(const std::string& name) {
  asked_ = fmt::format("the quantity '{}'", name);
  return make(name);
}

Slots RunQuantities::make(const std::string& name) {
  if (const auto at = made_.find(name); at != made_.end()) return at->second;
  check_offered(name, asked_);
  const Physics& physics = grid_.physics.value();
  Slots own;
  if (name == "uu" || name == "aa") {
    for (const char axis : {'x', 'y', 'z'}) own.push_back(needed_field({std::string{name[0], axis}}));
  } else if (name == "oo") {
    own = steps_.curl(make("uu"), asked_);
  } else if (name == "bb") {
    own = steps_.curl(make("aa"), asked_);
    for (int a = 0; a < 3; ++a) own[a] = steps_.shifted(own[a], physics.imposed_field[a]);
  } else if (name == "jj") {
    check_positive(physics.mu0, "MU0", grid_);
    own = steps_.curl(make("bb"), asked_, physics.mu0);
  } else if (name == "rho") {
    const int stored = needed_field({"rho", "lnrho"});
    own = {is_linear_density(stored) ? stored : steps_.add(EXPONENTIAL, {stored})};
  } else {
    own = {temperature()};
  }
  return made_[name] = own;
}

// T = T0 exp(γ s / cp + (γ - 1) ln(ρ / ρ0)).
int RunQuantities::temperature() {
  const Physics& physics = grid_.physics.value();
  if (const std::optional<int> stored = field("lnTT"))
    return physics.has_linear_temperature ? *stored : steps_.add(EXPONENTIAL, {*stored});
  const int entropy = needed_field({"ss", "lnTT"});
  check_offered("rho", asked_);
  const int density = needed_field({"lnrho", "rho"});
  const double gamma_less_one = physics.gamma - 1;
  const double t0 = physics.cs0 * physics.cs0 / (physics.cp * (gamma_less_one == 0 ? 1 : gamma_less_one));
  check_positive(t0, "the temperature CS0^2 / (CP (GAMMA - 1))", grid_);
  check_positive(physics.rho0, "RHO0", grid_);
  const int log_density = is_linear_density(density) ? steps_.add(LOGARITHM, {density}) : density;
  const int relative = steps_.shifted(log_density, static_cast<double>(-log2_of(physics.rho0) * ln2));
  const int exponent = steps_.combination(
      {{.slot = entropy, .coefficient = physics.gamma / physics.cp}, {.slot = relative, .coefficient = gamma_less_one}},
      entropy);
  const int ratio = steps_.add(EXPONENTIAL, {exponent});
  return steps_.combination({{.slot = ratio, .coefficient = t0}}, ratio);
}

Slots RunQuantities::alfven_speed(const Slots& of, const std::string& user) {
  check_offered("alfven", user);
  const double mu0 = grid_.physics ? grid_.physics->mu0 : 1;
  check_positive(mu0, "MU0", grid_);
  const bool is_linear = is_linear_density(of[3]);
  if (mu0 == 1 && !is_linear) return of;
  return {steps_.add(SPEED, {of[0], of[1], of[2], is_linear ? of[3] : steps_.add(EXPONENTIAL, {of[3]})}, mu0)};
}

}  // namespace startile::fields::detail
