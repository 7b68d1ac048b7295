#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/codelets/fields/recipe.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/metric.hpp>
#include <startile/tasks/fields/detail/portable.hpp>

namespace startile::fields {

using namespace detail;

namespace {

/// Returns the values of an axis's interior cells, or none if the array is too short.
std::span<const double> interior(const std::vector<double>& values, Index side) {
  return std::ssize(values) < side ? std::span<const double>()
                                   : std::span(values).subspan((values.size() - side) / 2, side);
}

/// How far rounding may have moved these numbers, which may have been floats before they were widened.
double rounding_of(std::span<const double> values) {
  const bool are_floats = std::ranges::all_of(values, [](double x) { return static_cast<float>(x) == x; });
  return (are_floats ? 1e-6 : 1e-12) * std::max(std::abs(values.front()), std::abs(values.back()));
}

double mean_step(std::span<const double> x) { return (x.back() - x.front()) / static_cast<double>(x.size() - 1); }

bool is_stretched(const Axis& axis, Index side) {
  if (axis.is_stretched || side < 2) return axis.is_stretched;
  if (const std::span g = interior(axis.inverse_spacing, side); !g.empty())
    return std::ranges::max(g) - std::ranges::min(g) > rounding_of(g);
  const std::span x = interior(axis.coordinates, side);
  if (x.empty()) return false;
  const double step = mean_step(x);
  const double tolerance = rounding_of(x) + 1e-6 * std::abs(step);
  for (Index n = 0; n < side; ++n) {
    if (std::abs(x[n] - x[0] - static_cast<double>(n) * step) > tolerance) return true;
  }
  return false;
}

/// The interior values with the stencil's ghosts. Those that are missing continue the polynomial through the last seven
/// values, which makes the differences at the ends one-sided.
std::vector<double> with_stencil_ghosts(std::vector<double> values, Index side) {
  const Index degree = std::min<Index>(Index{2} * STENCIL, std::ssize(values) - 1);
  for (int end = 0; end < 2; ++end) {
    const Index wanted = end == 0 ? side + STENCIL + (std::ssize(values) - side) / 2 : side + Index{2} * STENCIL;
    while (std::ssize(values) < wanted) {
      double next = 0;
      double binomial = -1;
      for (Index k = 1; k <= degree + 1; ++k) {
        binomial = -binomial * static_cast<double>(degree + 2 - k) / static_cast<double>(k);
        next += binomial * (values.end()[-k] - values.back());
      }
      values.push_back(values.back() + next);
    }
    std::ranges::reverse(values);
  }
  const std::span kept = interior(values, side + Index{2} * STENCIL);
  return {kept.begin(), kept.end()};
}

// The kernels' formulas, on the host.
namespace maths {
using real = double;
#define ST_FN [[maybe_unused]] static inline
real rounded_product(real a, real b) { return a * b; }
#include <startile/codelets/fields/differences.math.h>
#undef ST_FN
}  // namespace maths

/// The first or second derivative by the index, at each interior cell.
AxisValues differences_of(const std::vector<double>& values, Index side, int order) {
  const std::vector<double> all = with_stencil_ghosts(values, side);
  AxisValues differences;
  for (const double* f = all.data() + STENCIL; std::ssize(differences) < side; ++f) {
    const auto part = [&](int n) { return order == 1 ? f[n] - f[-n] : (f[n] - f[0]) + (f[-n] - f[0]); };
    differences.push_back(order == 1 ? maths::first_difference(part(1), part(2), part(3)) / 60
                                     : maths::second_difference(part(1), part(2), part(3)) / 180);
  }
  return differences;
}

double value_at(const AxisValues& values, std::size_t n) { return values[values.size() > 1 ? n : 0]; }

/// Sets each value to `rule(value, other's value)`.
template <class Rule>
void combine(AxisValues& values, const AxisValues& others, Rule rule) {
  if (values.size() < others.size()) values = AxisValues(others.size(), values[0]);
  for (std::size_t n = 0; n < values.size(); ++n) values[n] = rule(values[n], value_at(others, n));
}

AxisValues inverses_of(AxisValues values) {
  for (double& value : values) value = 1 / value;
  return values;
}

AxisValues copy_of(std::span<const double> values) { return {values.begin(), values.end()}; }

/// Whether x is negative at the first cell by more than rounding, and so cannot be a radius.
bool has_negative_x(const Grid& grid) {
  const std::span x = interior(grid.axes[0].coordinates, grid.size[0]);
  return x.size() > 1 && x[0] < -1e-3 * std::abs(x[1] - x[0]);
}

[[noreturn]] void ask_for_system(const Grid& grid, const std::string& user) {
  throw InputError(
      fmt::format("{} needs the coordinate system of {}, and no param.nml states it: give "
                  "{}, `cylindrical` or `spherical`",
                  user, grid.name, parameter("coords", "cartesian")));
}

void check_uneven_side(const Grid& grid, int axis) {
  if (grid.size[axis] <= max_uneven_side) return;
  throw InputError(fmt::format("{} has {} cells along {}, and an axis whose cells differ may have at most 2^22",
                               grid.name, grid.size[axis], "xyz"[axis]));
}

}  // namespace

bool Grid::is_even() const {
  return system.value_or(System::cartesian) == System::cartesian && !is_stretched(axes[0], size[0]) &&
         !is_stretched(axes[1], size[1]) && !is_stretched(axes[2], size[2]);
}

Metric::Metric(const Request& request, const Grid& grid) : request_(request), grid_(grid), is_even_(grid.is_even()) {
  for (int a = 0; a < 3; ++a) {
    const Axis& axis = grid.axes[a];
    for (const std::vector<double>* values : {&axis.coordinates, &axis.inverse_spacing, &axis.stretching}) {
      const Index ghosts = std::ssize(*values) - grid.size[a];
      if (values->empty() || (ghosts >= 0 && ghosts % 2 == 0)) continue;
      throw InputError(
          fmt::format("an array of the axis {} has {} values, and {} needs one for each of its {} cells along "
                      "it, with as many ghosts at each end",
                      "xyz"[a], values -> size(), grid.name, grid.size[a]));
    }
  }
}

Weights Metric::default_weights() const {
  // A grid of unknown system looks curved if x could be a radius between two walls, and y an angle.
  const std::span y = coordinates(1);
  const bool looks_curved = !grid_.system && !grid_.axes[0].is_periodic.value_or(true) && !has_negative_x(grid_) &&
                            (y.empty() || y.back() - y.front() < 2.001 * std::numbers::pi);
  return is_even_ && !looks_curved ? Weights::cells : Weights::volume;
}

bool Metric::is_flat(int axis) const {
  return grid_.size[axis] == 1 && grid_.ghosts[axis] == 0 && volume(grid_.size) > 1;
}

std::span<const double> Metric::coordinates(int axis) const {
  return interior(grid_.axes[axis].coordinates, grid_.size[axis]);
}

Metric::Line Metric::spacing_along(int a, const std::string& user) {
  const Axis& axis = grid_.axes[a];
  const Index side = grid_.size[a];
  const bool has_steps = axis.coordinates.size() > 1;
  const bool has_g = !axis.inverse_spacing.empty();
  const bool stretches = is_stretched(axis, side);
  const bool has_spacing = grid_.spacing && ((*grid_.spacing)[a] != 0 || !(has_steps || has_g));
  Line line{};
  line.stretching = {0};
  if (stretches) check_uneven_side(grid_, a);
  if (request_.spacing && (is_even_ || !(has_steps || has_g || stretches))) {
    line.width = {(*request_.spacing)[a]};
    has_used_spacing_ = has_used_spacing_ || !is_flat(a);
  } else if (has_g && !(is_even_ && has_spacing)) {
    line.g = copy_of(interior(axis.inverse_spacing, side).first(stretches ? side : 1));
    line.width = inverses_of(line.g);
  } else if (has_spacing && !stretches) {
    line.width = {(*grid_.spacing)[a]};
  } else if (has_steps) {
    line.width = stretches ? differences_of(axis.coordinates, side, 1) : AxisValues{mean_step(axis.coordinates)};
  } else if (side > 1 || !is_flat(a)) {
    throw InputError(
        stretches ? fmt::format("{} needs the coordinates of the stretched axis {}, and {} does not state them", user,
                                "xyz"[a], grid_.name)
                  : fmt::format("{} needs {}, since {} does not state it", user, parameter("spacing"), grid_.name));
  }
  if (is_flat(a)) return {{1}, {0}, {0}, {}, {}, {}};
  for (const double width : line.width) {
    if (width > 0 && std::isfinite(width)) continue;
    throw InputError(fmt::format(
        "the spacing of {} along {} is {}, and {} needs one above 0: {}", grid_.name, "xyz"[a], width, user,
        stretches || !has_spacing ? "its coordinates must increase smoothly" : "see " + parameter("spacing")));
  }
  if (line.g.empty()) line.g = inverses_of(line.width);
  if (!stretches) return line;
  if (!axis.stretching.empty()) {
    line.stretching = copy_of(interior(axis.stretching, side));
  } else if (has_steps) {
    line.stretching = differences_of(axis.coordinates, side, 2);
    combine(line.stretching, line.g, [](double second, double g) { return -g * g * second; });
  } else {
    line.stretching = differences_of(axis.inverse_spacing, side, 1);
  }
  return line;
}

void Metric::prepare(const std::string& user) {
  if (!lines_.empty()) return;
  for (int a = 0; a < 3; ++a) lines_.push_back(spacing_along(a, user));
  const System system = grid_.system.value_or(System::cartesian);
  for (int a = 0; a < (system == System::spherical ? 2 : system == System::cylindrical ? 1 : 0); ++a) {
    check_uneven_side(grid_, a);
    const std::span x = coordinates(a);
    const char* name = a == 0 ? "r" : "theta";
    if (x.empty())
      throw InputError(fmt::format("{} needs the coordinate {}, and {} does not state it", user, name, grid_.name));
    // Rounding may put a cell on the axis a little beyond it.
    const double slack = a == 0 ? 1e-4 * lines_[0].width[0] : 1e-5;
    for (const double value : x) {
      if (!(value >= -slack && value < (a == 0 ? HUGE_VAL : std::numbers::pi + slack))) {
        throw InputError(fmt::format("{} is taken as {}, but has a cell at {} = {}, which must be {}", grid_.name,
                                     system_names[static_cast<int>(system)], name, value,
                                     a == 0 ? "at least 0" : "from 0 to pi"));
      }
      if (a == 0) lines_[0].r.push_back(value <= slack && x.size() > 1 ? 0 : std::abs(value));
      if (a == 0) continue;
      const auto [sine, cosine] = sine_and_cosine(value);
      lines_[1].sine.push_back(sine <= slack ? 0 : sine);
      lines_[1].cosine.push_back(cosine);
    }
  }
}

void Metric::prepare_derivatives(const std::string& user) {
  for (int a = 0; a < 3; ++a) {
    if (is_flat(a) || grid_.ghosts[a] >= STENCIL) continue;
    throw InputError(fmt::format("{} needs {} ghost layers, and {} has {} along {}", user, int{STENCIL}, grid_.name,
                                 grid_.ghosts[a], "xyz"[a]));
  }
  if (!grid_.system) ask_for_system(grid_, user);
  prepare(user);
}

std::array<double, 3> Metric::spacing() const {
  std::array<double, 3> spacing{};
  for (int a = 0; a < 3 && is_even_ && !lines_.empty(); ++a) spacing[a] = is_flat(a) ? 0 : lines_[a].width[0];
  return spacing;
}

AxisValues Metric::factor(const Monomial& term, int axis, bool is_stretching) const {
  const Line& line = lines_.at(axis);
  // 1/r and 1/sin θ count as 0 on an axis.
  const auto over = [](double a, double b) { return b == 0 ? 0 : a / b; };
  AxisValues values{1};
  for (int n = 0; n < term.orders[axis]; ++n)
    combine(values, is_stretching && n == 1 ? line.stretching : line.g, std::multiplies());
  for (int n = 0; axis == 0 && n < term.over_r; ++n) combine(values, line.r, over);
  for (int n = 0; axis == 1 && n < term.cotangents; ++n) combine(values, line.cosine, std::multiplies());
  for (int n = 0; axis == 1 && n < term.over_sine + term.cotangents; ++n) combine(values, line.sine, over);
  return values;
}

std::array<AxisValues, 3> Metric::volumes(const std::string& user) {
  if (!grid_.system && !has_negative_x(grid_)) ask_for_system(grid_, user);
  prepare(user);
  const System system = grid_.system.value_or(System::cartesian);
  const bool is_sphere = system == System::spherical;
  const int azimuth = is_sphere ? 2 : system == System::cylindrical ? 1 : -1;
  std::array<AxisValues, 3> factors;
  double largest = 1;
  for (int a = 0; a < 3; ++a) {
    AxisValues& factor = factors[a] = lines_[a].width;
    if (grid_.size[a] == 1) {
      factor = {a == azimuth ? 2 * std::numbers::pi : is_sphere && a == 1 ? 2 : 1};
      continue;
    }
    if (a == 0 && azimuth > 0)
      combine(factor, lines_[0].r, [&](double w, double r) { return w * (is_sphere ? r * r : r); });
    if (a == 1 && is_sphere) combine(factor, lines_[1].sine, std::multiplies());
    const std::optional<bool>& is_periodic = grid_.axes[a].is_periodic;
    if (!is_periodic) {
      throw InputError(
          fmt::format("{} needs to know whether {} has walls along {}, and no param.nml or grid.dat says: "
                      "put the run's param.nml in its data folder",
                      user, grid_.name, "xyz"[a]));
    }
    if (!*is_periodic) {
      check_uneven_side(grid_, a);
      factor.resize(grid_.size[a], double{factor[0]});
      factor.front() /= 2;
      factor.back() /= 2;
    }
    largest *= std::ranges::max(factor);
  }
  if (!(largest > 1e-150 && largest < 1e150))
    throw InputError(fmt::format("the largest cell of {} has the volume {}, and {} needs one from 1e-150 to 1e150",
                                 grid_.name, largest, user));
  return factors;
}

void Metric::check_spacing_is_used() const {
  if (!request_.spacing || has_used_spacing_) return;
  throw InputError(lines_.empty()
                       ? fmt::format("{} acts only on a derivative, `integral` or {}: leave it out",
                                     parameter("spacing"), parameter("weights", "volume"))
                       : fmt::format("{} is for an even Cartesian grid, and {} is stretched or curved: leave it out",
                                     parameter("spacing"), grid_.name));
}

}  // namespace startile::fields
