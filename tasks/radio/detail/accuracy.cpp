// The kernels and grids that keep the promise of epsilon.
#include <fmt/format.h>

#include <bit>
#include <numbers>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/planes.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/projection.hpp>

namespace startile::radio::detail {

namespace {

constexpr double least_oversampling = 1.25;
constexpr double usual_oversampling = 2;
constexpr double most_oversampling = 3;

// The relative error that gridding and two transforms leave in a grid.
constexpr double float_rounding = 2.5e-7;
constexpr double double_rounding = 5e-16;

/// Each of the three axes may add its error.
std::optional<Spreading> narrowest(const Request& request, double oversampling) {
  const double decay = std::numbers::pi * std::sqrt(1 - 1 / oversampling);  // Per cell, which no kernel beats.
  for (int support = std::max(2, static_cast<int>(-std::log(request.epsilon) / decay)); support <= MAX_SUPPORT;
       ++support) {
    Spreading spreading(request.kernel, support, oversampling);
    if (spreading.magnification() * double_rounding > request.epsilon / 2) break;
    if (3 * spreading.error() <= request.epsilon) return spreading;
  }
  return {};
}

Geometry geometry_for(const Request& request, const Survey& survey, const Spreading& spreading, double oversampling) {
  const Field& f = request.field;
  const auto range = [](Index pixels, double step, double centre) {
    const Index before = pixels / 2;
    const double first = centre - static_cast<double>(before) * step;
    const double last = first + static_cast<double>(pixels - 1) * step;
    return std::pair(first * last <= 0 ? 0 : std::min(first * first, last * last),
                     std::max(first * first, last * last));
  };
  const auto l = range(f.nx, f.dl, f.l0);
  const auto m = range(f.ny, f.dm, f.m0);
  const double highest = Maths<double>::curvature(l.first + m.first);
  const double lowest = Maths<double>::curvature(l.second + m.second);
  const double shift = -(highest + lowest) / 2;
  // In a small field far off the axis, a range this narrow would be lost in the rounding of n.
  const double half_range = std::max({(highest - lowest) / 2, 1e-3 * shift, 1e-30});
  Geometry g = geometry_of(f, fft::good_length(oversampling * static_cast<double>(f.nx)),
                           fft::good_length(oversampling * static_cast<double>(f.ny)));
  g.shift = shift;
  g.dw = spreading.correction.reach / half_range;
  g.support = spreading.support;
  g.degree = spreading.degree;
  set_tiles(g, request, survey);
  return g;
}

}  // namespace

Geometry geometry_of(const Field& field, int rows, int columns) {
  Geometry g = {};
  g.dl = field.dl;
  g.dm = field.dm;
  g.l0 = field.l0;
  g.m0 = field.m0;
  g.nx = narrow(field.nx);
  g.ny = narrow(field.ny);
  g.rows = rows;
  g.columns = columns;
  return g;
}

void set_tiles(Geometry& g, const Request& request, const Survey& survey) {
  const Index side =
      request.tile > 0 ? request.tile : std::clamp(std::max({g.rows / 24, g.columns / 24, 4 * g.reach}), 64, 256);
  g.tile_bits = static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::clamp<Index>(side, 16, 1024) - 1)));
  for (;; ++g.tile_bits) {
    g.tiles_across = static_cast<int>(ceil_div(g.columns, Index{1} << g.tile_bits));
    g.tiles = static_cast<int>(std::min<Index>(g.tiles_across * ceil_div(g.rows, Index{1} << g.tile_bits), 1 << 30));
    if (g.tile_bits == 10 || g.tiles * (plane_steps(g, survey.w_most) + 2) <= 1 << 20) return;
  }
}

int first_planes(const Geometry& g, double w_most) {
  const double planes = std::floor(plane_steps(g, w_most)) + 2;  // One more, in case a kernel rounds the other way.
  if (planes > 1 << 20) {
    throw InputError(
        fmt::format("a baseline has |w| = {:.3g} wavelengths, which would need {:.3g} w-planes: check UVW, "
                    "or image a smaller field",
                    w_most, planes));
  }
  if (planes * g.tiles > 1 << 27) {
    throw InputError(
        fmt::format("a grid of {} x {} cells is too large to sort samples into, on the {} w-planes that "
                    "|w| = {:.3g} wavelengths needs: use fewer pixels, or check UVW",
                    g.rows, g.columns, planes, w_most));
  }
  return static_cast<int>(planes);
}

std::vector<Plan> accurate_plans(const Request& request, const Survey& survey) {
  check(request);
  if (request.method == Method::wproj) return {projection_plan(request, survey)};
  const auto side = static_cast<double>(std::max(request.field.nx, request.field.ny));
  const bool is_fixed = request.overrides.oversampling > 0;
  const bool wants_float = !survey.is_double && request.epsilon >= 1e-5;
  std::vector<Plan> plans;
  for (double least = is_fixed ? request.overrides.oversampling : least_oversampling; least < most_oversampling;) {
    const double oversampling = is_fixed ? least : std::min(fft::good_length(least * side) / side, most_oversampling);
    least = oversampling + 0.03;
    if (const std::optional<Spreading> spreading = narrowest(request, oversampling)) {
      Plan plan;
      plan.geometry = geometry_for(request, survey, *spreading, oversampling);
      plan.correction = spreading->correction;
      plan.taps = spreading->taps;
      plan.oversampling = oversampling;
      plan.is_double = !wants_float || spreading->magnification() * float_rounding > request.epsilon / 2;
      plan.shares_evenly = request.overrides.shares_evenly;
      plan.loads = job_loads(plan, survey, false);
      plans.push_back(std::move(plan));
      if (oversampling >= usual_oversampling) break;
    }
    if (is_fixed) break;
  }
  if (plans.empty()) throw InputError(fmt::format("this kernel cannot reach an epsilon of {:g}", request.epsilon));
  return plans;
}

}  // namespace startile::radio::detail

void startile::radio::check(const Request& request) {
  const Field& f = request.field;
  if (std::min(f.nx, f.ny) < 1 || std::max(f.nx, f.ny) > max_side) {
    throw InputError(
        fmt::format("the image is {} x {} pixels, and each side must be from 1 to {}", f.nx, f.ny, max_side));
  }
  const auto is_step = [](double step) { return std::abs(step) >= 1e-15 && std::abs(step) <= 1; };
  if (!is_step(f.dl) || !is_step(f.dm)) throw InputError("a pixel must be from 1e-15 to 1 radian wide");
  if (!(std::abs(f.l0) <= 1 && std::abs(f.m0) <= 1))
    throw InputError("the image's centre must have l and m from -1 to 1");
  if (request.method == Method::wproj) return detail::check_projection(request);
  if (request.w_planes != Request().w_planes || request.oversample != Request().oversample)
    throw InputError("w_planes and oversample are for w-projection, and the method is w-stacking");
  if (!(request.epsilon >= 1e-12 && request.epsilon <= 0.1)) {
    throw InputError(fmt::format("epsilon is {:g}, and must be from 1e-12 to 0.1", request.epsilon));
  }
}
