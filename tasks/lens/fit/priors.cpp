#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/constants.hpp>
#include <startile/tasks/lens/fit/priors.hpp>

namespace startile::lens {

namespace {

/// A Gaussian prior has under 1e-15 of its mass beyond this many standard deviations.
constexpr double farthest_sigmas = 8;

/// Returns the index of the parameter that varies `variable`, or −1.
int parameter_of(const FitProblem& problem, const Variable& variable) {
  const auto found = std::ranges::find(problem.parameters, variable, &Parameter::variable);
  return found == problem.parameters.end() ? -1 : narrow(found - problem.parameters.begin());
}

bool is_dpie(const FitProblem& problem, const Variable& variable) {
  return is_of_halo(variable.quantity) && problem.lens.model.halos[variable.owner].profile == Profile::dpie;
}

/// Returns the core radius of a potfile's galaxy of magnitude `mag0`.
double typical_core(const ScaledModel& lens, std::size_t potfile) {
  const Member& galaxy = lens.potfiles[potfile].members[0];
  return lens.model.halos[galaxy.halo].core_arcsec / std::sqrt(galaxy.luminosity);
}

/// Returns the coordinate in which a posterior is most nearly Gaussian.
int coordinate_kind(Quantity quantity) {
  const bool is_radius = quantity == Quantity::core || quantity == Quantity::cut || quantity == Quantity::galaxy_cut;
  return quantity == Quantity::redshift ? detail::COORDINATE_INVERSE
         : is_radius                    ? detail::COORDINATE_ROOT
                                        : detail::COORDINATE_VALUE;
}

}  // namespace

Bounds detail::physical_bounds(const FitProblem& problem, std::size_t n) {
  const Variable& variable = problem.parameters[n].variable;
  const auto is_fixed = [&](Quantity other) { return parameter_of(problem, {other, variable.owner}) < 0; };
  const auto halo = [&]() -> const Halo& { return problem.lens.model.halos[variable.owner]; };
  constexpr double least_radius = 1 / max_angle_arcsec;
  switch (variable.quantity) {
    case Quantity::x:
    case Quantity::y:
      return {-max_angle_arcsec, max_angle_arcsec};
    case Quantity::ellipticity:
      return {0, 0.9999};
    case Quantity::angle:
      return {-1e6, 1e6};
    case Quantity::core: {
      const bool is_capped = is_dpie(problem, variable) && is_fixed(Quantity::cut);
      return {least_radius, is_capped ? std::min(halo().cut_arcsec, max_angle_arcsec) : max_angle_arcsec};
    }
    case Quantity::cut: {
      const bool has_floor = is_dpie(problem, variable) && is_fixed(Quantity::core);
      return {has_floor ? std::max(halo().core_arcsec, least_radius) : least_radius, max_angle_arcsec};
    }
    case Quantity::galaxy_cut:
      return {std::max(typical_core(problem.lens, variable.owner), 1e-4), max_angle_arcsec};
    case Quantity::v_disp:
    case Quantity::galaxy_v_disp:
      return {1e-6, detail::light_km_s};
    case Quantity::concentration:
      return {1e-2, 1e4};
    case Quantity::mass:
      return {1e3, 1e18};
    case Quantity::slope:
    case Quantity::vdslope:
      return {0.1, 1e3};
    case Quantity::omega_m:
      return {0, 1e3};
    case Quantity::redshift:
      return {nearest_redshift(problem.lens.model) + 1e-6, 1e3};
    default:
      return {-1e3, 1e3};
  }
}

Bounds bounds_of(const FitProblem& problem, std::size_t n) {
  const Parameter& parameter = problem.parameters.at(n);
  const auto [kind, a, b] = parameter.prior;
  const bool is_flat = kind == Prior::Kind::flat;
  if (!std::isfinite(a + b) || (is_flat ? a == b : b <= 0)) {
    throw InputError(fmt::format(is_flat ? fmt::runtime("the flat prior of {} needs two bounds that differ")
                                         : fmt::runtime("the Gaussian prior of {} needs a standard deviation above 0"),
                                 parameter.name));
  }
  const Bounds physical = detail::physical_bounds(problem, n);
  const double least = std::max(physical.least, is_flat ? std::min(a, b) : a - farthest_sigmas * b);
  const double most = std::min(physical.most, is_flat ? std::max(a, b) : a + farthest_sigmas * b);
  if (least >= most) {
    throw InputError(fmt::format("the prior of {} has no physical value, which would be from {:g} to {:g}",
                                 parameter.name, physical.least, physical.most));
  }
  // Half a turn leaves a halo as it was, so a flat prior over whole half turns is one over the first of them.
  const bool wraps = is_flat && parameter.variable.quantity == Quantity::angle && most - least > 90 &&
                     std::abs(std::remainder(most - least, detail::half_turn_deg)) < 1e-9;
  return {least, wraps ? least + detail::half_turn_deg : most, wraps};
}

detail::FitParameter detail::coordinate_for(const FitProblem& problem, std::size_t n) {
  const Parameter& parameter = problem.parameters[n];
  const Variable& variable = parameter.variable;
  const Bounds bounds = bounds_of(problem, n);
  const bool is_flat = parameter.prior.kind == Prior::Kind::flat;
  const double range_width = (bounds.most - bounds.least) / std::sqrt(12.0);
  const double width = is_flat ? range_width : std::min(parameter.prior.b, range_width);
  FitParameter p{};
  p.coordinate = coordinate_kind(variable.quantity);
  p.mean = is_flat ? (bounds.least + bounds.most) / 2 : parameter.prior.a;
  p.inverse_sigma = is_flat ? 0 : 1 / parameter.prior.b;
  const auto in_coordinates = [&](double least, double most) -> std::pair<double, double> {
    if (bounds.wraps) return {-HUGE_VAL, HUGE_VAL};
    return std::minmax({coordinate_at(&p, std::clamp(least, bounds.least, bounds.most)),
                        coordinate_at(&p, std::clamp(most, bounds.least, bounds.most))});
  };
  const double near = is_flat ? HUGE_VAL : 3 * parameter.prior.b;
  std::tie(p.least, p.most) = in_coordinates(bounds.least, bounds.most);
  std::tie(p.near_least, p.near_most) = in_coordinates(p.mean - near, p.mean + near);
  const double centre = std::clamp(p.mean, bounds.least + 1.2 * width, bounds.most - 1.2 * width);
  p.width = std::abs(coordinate_at(&p, centre + width) - coordinate_at(&p, centre - width)) / 2;
  // The step is large against the kernels' errors of 1e-12, and small against any curvature.
  p.step = 1e-6 * width;
  const bool is_core = variable.quantity == Quantity::core && is_dpie(problem, variable);
  p.below = is_core ? parameter_of(problem, {Quantity::cut, variable.owner}) : -1;
  return p;
}

detail::Random detail::random_for(std::uint64_t seed, Purpose purpose, Index counter) {
  const auto count = static_cast<std::uint64_t>(counter);
  std::seed_seq key{seed, seed >> 32U, static_cast<std::uint64_t>(purpose), count, count >> 32U};
  return Random(key);
}

double detail::draw_from_prior(const FitParameter& p, const Bounds& bounds, Random& random) {
  const auto sigmas2 = [&](double value) { return std::pow((value - p.mean) * p.inverse_sigma, 2); };
  const double at_mode = sigmas2(std::clamp(p.mean, bounds.least, bounds.most));
  for (;;) {
    const double value = std::uniform_real_distribution(bounds.least, bounds.most)(random);
    if (std::exponential_distribution()(random) >= (sigmas2(value) - at_mode) / 2) return coordinate_at(&p, value);
  }
}

}  // namespace startile::lens
