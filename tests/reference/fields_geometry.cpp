#include <cmath>
#include <numbers>
#include <startile/tests/reference/fields_geometry.hpp>

namespace startile::reference {

using fields::System;

namespace {

template <class T>
struct Dual {
  T value;
  T slope;

  Dual(long double constant = 0) : value(constant), slope(0) {}  // NOLINT(google-explicit-constructor)
  Dual(T own, T own_slope) : value(own), slope(own_slope) {}
  friend Dual operator+(const Dual& a, const Dual& b) { return {a.value + b.value, a.slope + b.slope}; }
  friend Dual operator-(const Dual& a, const Dual& b) { return {a.value - b.value, a.slope - b.slope}; }
  friend Dual operator*(const Dual& a, const Dual& b) {
    return {a.value * b.value, a.slope * b.value + a.value * b.slope};
  }
  friend Dual operator/(const Dual& a, const Dual& b) {
    return {a.value / b.value, (a.slope * b.value - a.value * b.slope) / (b.value * b.value)};
  }
};

long double sine(long double x) { return std::sin(x); }
template <class T>
Dual<T> sine(const Dual<T>& x) {
  return {sine(x.value), sine(x.value + std::numbers::pi_v<long double> / 2) * x.slope};
}

template <class T>
std::array<T, 3> scale_factors(System system, const std::array<T, 3>& x) {
  return {T(1), system == System::cartesian ? T(1) : x[0], system == System::spherical ? x[0] * sine(x[1]) : T(1)};
}

/// (∂ⱼ(hₖ Fₖ) - ∂ₖ(hⱼ Fⱼ)) / (hⱼ hₖ)
template <class T, class Field>
std::array<T, 3> curl(System system, const Field& field, const std::array<T, 3>& x) {
  const auto slope = [&](int component, int along) {
    std::array<Dual<T>, 3> at;
    for (int a = 0; a < 3; ++a) at[a] = {x[a], T(a == along ? 1 : 0)};
    return (scale_factors(system, at)[component] * field(at)[component]).slope;
  };
  const std::array<T, 3> h = scale_factors(system, x);
  const auto component = [&](int j, int k) { return (slope(k, j) - slope(j, k)) / (h[j] * h[k]); };
  return {component(1, 2), component(2, 0), component(0, 1)};
}

}  // namespace

double cell_volume(const fields::Grid& grid, const Triple& place, int omitted) {
  const bool is_cylinder = grid.system == System::cylindrical;
  const bool is_sphere = grid.system == System::spherical;
  std::array<double, 3> w{1, 1, 1};
  for (int a = 0; a < 3; ++a) {
    if (a == omitted) continue;
    if (grid.size[a] == 1) {
      if (is_sphere && a == 1) w[a] = 2;
      if ((is_sphere && a == 2) || (is_cylinder && a == 1)) w[a] = 2 * std::numbers::pi;
      continue;
    }
    const fields::Axis& axis = grid.axes[a];
    const double x = axis.coordinates[place[a] + grid.ghosts[a]];
    w[a] = 1 / axis.inverse_spacing[place[a] + grid.ghosts[a]];
    if (a == 0 && is_cylinder) w[a] *= x;
    if (a == 0 && is_sphere) w[a] *= x * x;
    if (a == 1 && is_sphere) w[a] *= static_cast<double>(sine(x));
    if (axis.is_periodic == false && (place[a] == 0 || place[a] == grid.size[a] - 1)) w[a] /= 2;
  }
  return w[0] * w[1] * w[2];
}

Curls curls_at(const fields::Grid& grid, const VectorField& field, const Vector& imposed, const Triple& place) {
  Vector x{};
  Vector g{};
  Vector stretching{};
  for (int a = 0; a < 3; ++a) {
    const Index at = place[a] + grid.ghosts[a];
    x[a] = grid.axes[a].coordinates[at];
    g[a] = grid.axes[a].inverse_spacing[at];
    stretching[a] = grid.axes[a].stretching[at];
  }
  std::array<Vector, 3> first{};
  std::array<std::array<Vector, 3>, 3> second{};
  for (int c = 0; c < 3; ++c) {
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        const auto f = [&](Index along_i, Index along_j = 0) -> long double {
          Triple at = place;
          at[i] += along_i;
          at[j] += along_j;
          return field(c, at);
        };
        const auto cross = [&](Index s) { return f(s, s) - f(-s, s) + f(-s, -s) - f(s, -s); };
        first[c][i] = g[i] * (45 * (f(1) - f(-1)) - 9 * (f(2) - f(-2)) + (f(3) - f(-3))) / 60;
        second[c][i][j] =
            i != j
                ? g[i] * g[j] * (270 * cross(1) - 27 * cross(2) + 2 * cross(3)) / 720
                : g[i] * g[i] * (-490 * f(0) + 270 * (f(1) + f(-1)) - 27 * (f(2) + f(-2)) + 2 * (f(3) + f(-3))) / 180 +
                      stretching[i] * first[c][i];
      }
    }
  }
  const auto polynomial = [&](auto at) {
    decltype(at) value;
    for (int c = 0; c < 3; ++c) {
      value[c] = static_cast<long double>(field(c, place));
      for (int i = 0; i < 3; ++i) {
        value[c] = value[c] + (at[i] - x[i]) * first[c][i];
        for (int j = 0; j < 3; ++j) value[c] = value[c] + (at[i] - x[i]) * (at[j] - x[j]) * (second[c][i][j] / 2);
      }
    }
    return value;
  };
  const System system = grid.system.value();
  const auto once = [&](auto at) {
    auto value = curl(system, polynomial, at);
    for (int c = 0; c < 3; ++c) value[c] = value[c] + imposed[c];
    return value;
  };
  return {once(x), curl(system, once, x)};
}

}  // namespace startile::reference
