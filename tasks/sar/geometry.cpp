#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/sar/geometry.hpp>

namespace startile::sar {

namespace {

constexpr double equator_m = 6378137;
constexpr double axis_ratio = 1 - 1 / 298.257223563;
constexpr double eccentricity2 = 1 - axis_ratio * axis_ratio;
constexpr double degree = std::numbers::pi / 180;

Vector unit(const Vector& a) { return a * (1 / length(a)); }

struct Vertical {
  Vector normal;
  double height_m;
};

/// Returns the ellipsoid's normal through a position, by Bowring's iteration.
Vertical vertical_of(const Vector& position) {
  const double from_axis = std::sqrt(position.x * position.x + position.y * position.y) + 1e-100;
  double sine = position.z;
  double cosine = from_axis * axis_ratio * axis_ratio;
  for (int round = 0; round < 2; ++round) {
    const double reduced = axis_ratio * sine;
    const double cube = std::pow(reduced * reduced + cosine * cosine, -1.5) * eccentricity2 * equator_m;
    sine = position.z + reduced * reduced * reduced * cube / axis_ratio;
    cosine = from_axis - cosine * cosine * cosine * cube;
  }
  const Vector normal = unit({cosine * position.x / from_axis, cosine * position.y / from_axis, sine});
  return {normal, dot(position, normal) - equator_m * std::sqrt(1 - eccentricity2 * normal.z * normal.z)};
}

}  // namespace

double length(const Vector& a) { return std::sqrt(dot(a, a)); }

Vector earth_fixed(const Geodetic& place) {
  const double sine = std::sin(place.lat_deg * degree);
  const double curvature_radius = equator_m / std::sqrt(1 - eccentricity2 * sine * sine);
  const double from_axis = (curvature_radius + place.height_m) * std::cos(place.lat_deg * degree);
  return {from_axis * std::cos(place.lon_deg * degree), from_axis * std::sin(place.lon_deg * degree),
          (curvature_radius * (1 - eccentricity2) + place.height_m) * sine};
}

Geodetic geodetic(const Vector& position) {
  const auto [n, height] = vertical_of(position);
  return {std::atan2(position.y, position.x) / degree, std::atan2(n.z, std::sqrt(n.x * n.x + n.y * n.y)) / degree,
          height};
}

Orbit::Orbit(std::string name, const std::vector<StateVector>& states) : name_(std::move(name)) {
  if (states.size() < 4)
    throw InputError(fmt::format("{} has {} state vectors near its scene, and needs at least 4", name_, states.size()));
  for (std::size_t n = 0; n < states.size(); ++n) {
    times_.push_back(states[n].time_s);
    if (n == 0) continue;
    const double step = times_[n] - times_[n - 1];
    if (!(step > 0)) throw InputError(name_ + " has state vectors whose times do not rise");
    const Vector mean = (states[n].velocity + states[n - 1].velocity) * 0.5;
    const double miss = length((states[n].position - states[n - 1].position) * (1 / step) - mean);
    if (!std::isfinite(miss) || (step < 300 && !(miss < 0.1 * length(mean))))
      throw InputError(name_ + " has velocities that do not agree with its positions");
  }
  for (std::size_t first = 0; first + 4 <= states.size(); ++first) {
    std::array<Vector, 8>& terms = differences_.emplace_back();
    for (std::size_t n = 0; n < 8; ++n) terms[n] = states[first + n / 2].position;
    for (std::size_t order = 1; order < 8; ++order) {
      for (std::size_t n = 7; n >= order; --n) {
        const double step = times_[first + n / 2] - times_[first + (n - order) / 2];
        terms[n] = step == 0 ? states[first + n / 2].velocity : (terms[n] - terms[n - 1]) * (1 / step);
      }
    }
  }
}

Orbit::Motion Orbit::at(double time_s) const {
  const Index after = std::ranges::upper_bound(times_, time_s) - times_.begin();
  const Index first = std::clamp<Index>(after - 2, 0, std::ssize(differences_) - 1);
  Motion motion;
  for (int n = 7; n >= 0; --n) {
    const double since = time_s - times_[first + n / 2];
    motion.acceleration = motion.acceleration * since + motion.velocity * 2;
    motion.velocity = motion.velocity * since + motion.position;
    motion.position = motion.position * since + differences_[first][n];
  }
  return motion;
}

double Orbit::clamped(double time_s) const { return std::clamp(time_s, times_.front(), times_.back()); }

bool Orbit::spans(double first_s, double last_s) const {
  const auto is_gap = [&](double before, double after) {
    return after - before > 120.001 && after > first_s && before < last_s;
  };
  return first_s >= times_.front() && last_s <= times_.back() &&
         std::ranges::adjacent_find(times_, is_gap) == times_.end();
}

std::optional<Vector> rdr2geo(const Orbit& orbit, const RadarGrid& grid, const RadarPlace& pixel, double height_m) {
  const double time = grid.time_of(pixel.line);
  if (!(std::abs(orbit.clamped(time) - time) <= grid.line_spacing_s)) return std::nullopt;
  const auto [radar, velocity, acceleration] = orbit.at(time);
  const double range = grid.range_of(pixel.sample);
  const Vector ahead = unit(velocity);
  const Vector down = unit(ahead * dot(radar, ahead) - radar);
  const Vector aside = cross(down, ahead) * (grid.looks_left ? -1 : 1);

  // The first look angle is that on a sphere.
  const double radius = length(radar);
  const double ground_radius = radius - vertical_of(radar).height_m + height_m;
  double angle = std::acos((radius * radius + range * range - ground_radius * ground_radius) / (2 * radius * range));
  for (int step = 0; step < 20 && angle > 0 && angle < std::numbers::pi; ++step) {
    const double sine = std::sin(angle) * range;
    const double cosine = std::cos(angle) * range;
    const Vector point = radar + down * cosine + aside * sine;
    const Vector tangent = aside * cosine - down * sine;
    const auto [normal, height] = vertical_of(point);
    const double turn = (height_m - height) / dot(normal, tangent);
    if (std::abs(turn) * range < 1e-3) return point + tangent * turn;
    angle += turn;
  }
  return std::nullopt;
}

std::optional<RadarPlace> geo2rdr(const Orbit& orbit, const RadarGrid& grid, const Vector& point, double near_line) {
  double time = grid.time_of(near_line);
  for (int step = 0; step < 30; ++step) {
    time = orbit.clamped(time);
    const auto [radar, velocity, acceleration] = orbit.at(time);
    const Vector sight = point - radar;
    const double rate = dot(velocity, velocity) - dot(sight, acceleration);
    if (!(rate > 0)) break;
    const double change = dot(sight, velocity) / rate;
    if (std::abs(change) < 1e-7) {
      if ((dot(cross(radar, velocity), sight) > 0) != grid.looks_left) break;
      return RadarPlace{(time - grid.first_time_s + change) / grid.line_spacing_s,
                        (length(sight) - grid.range.starting_range_m) / grid.range.range_spacing_m};
    }
    time += change;
  }
  return std::nullopt;
}

std::array<double, 2> line_of_sight(const Vector& point, const Vector& radar) {
  const Vector up = vertical_of(point).normal;
  const Vector east = unit({-point.y, point.x, 0});
  const Vector sight = unit(radar - point);
  return {std::acos(dot(sight, up)) / degree, std::atan2(-dot(sight, east), dot(sight, cross(up, east))) / degree};
}

}  // namespace startile::sar
