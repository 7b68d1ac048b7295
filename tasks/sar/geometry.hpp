/// @file
/// Where a radar's pixels lie on the ground, and where the ground lies in a radar's image. docs/coregister.md has the
/// formulas.
#pragma once

#include <array>
#include <startile/tasks/sar/parameters.hpp>
#include <string>

namespace startile::sar {

/// A position in metres, or one of its derivatives by time, in the Earth-fixed frame of WGS84.
struct Vector {
  double x = 0;
  double y = 0;
  double z = 0;

  /// Returns the sum.
  friend Vector operator+(const Vector& a, const Vector& b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  /// Returns the difference.
  friend Vector operator-(const Vector& a, const Vector& b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  /// Returns the vector times a number.
  friend Vector operator*(const Vector& a, double b) { return {a.x * b, a.y * b, a.z * b}; }
};

/// Returns the scalar product.
inline double dot(const Vector& a, const Vector& b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
/// Returns the vector product.
inline Vector cross(const Vector& a, const Vector& b) {
  return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}
/// Returns a vector's length.
double length(const Vector& a);

/// A place by its geodetic coordinates.
struct Geodetic {
  double lon_deg = 0;
  double lat_deg = 0;
  double height_m = 0;  ///< Above the WGS84 ellipsoid.
};

/// Returns a place's Earth-fixed position.
Vector earth_fixed(const Geodetic& place);
/// Returns a position's geodetic coordinates. The longitude is from −180 to 180.
Geodetic geodetic(const Vector& position);

/// Where a radar is at one time.
struct StateVector {
  double time_s = 0;  ///< From the start of the acquisition's day.
  Vector position;
  Vector velocity;
};

/// A radar's path. It is the polynomial of degree 7 that has the positions and velocities of the four nearest state
/// vectors.
class Orbit {
 public:
  /// The radar's position and its first two derivatives.
  struct Motion {
    Vector position;
    Vector velocity;
    Vector acceleration;
  };

  /// Takes at least four state vectors, in the order of time. Throws InputError, which begins with `name`, if they are
  /// not finite, or if their velocities contradict their positions.
  Orbit(std::string name, const std::vector<StateVector>& states);

  /// Returns what messages call the orbit.
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Returns the motion at a time that lies between the first and the last state vector.
  [[nodiscard]] Motion at(double time_s) const;
  /// Returns the nearest time that lies between the first and the last state vector.
  [[nodiscard]] double clamped(double time_s) const;
  /// Returns true if there are state vectors before and after this interval, with no gap of over two minutes in it.
  [[nodiscard]] bool spans(double first_s, double last_s) const;

 private:
  std::string name_;
  std::vector<double> times_;
  std::vector<std::array<Vector, 8>> differences_;  // Newton's divided differences, for each run of four vectors.
};

/// The zero-Doppler grid of an image: each line has one time, and each sample one slant range.
struct RadarGrid {
  double first_time_s = 0;    ///< The time of line 0, from the start of the acquisition's day.
  double line_spacing_s = 0;  ///< The time from one line to the next, above 0.
  RangeGeometry range = {};
  bool looks_left = false;

  /// Returns the time of a line, which may be fractional.
  [[nodiscard]] double time_of(double line) const { return first_time_s + line * line_spacing_s; }
  /// Returns the slant range of a sample, which may be fractional.
  [[nodiscard]] double range_of(double sample) const { return range.starting_range_m + sample * range.range_spacing_m; }
};

/// A place in an image, counted from 0.
struct RadarPlace {
  double line = 0;
  double sample = 0;
};

/// Returns the point of a pixel's range circle that lies at this height above the ellipsoid. Returns nothing if the
/// circle does not reach that height, or if the orbit does not reach the pixel's time.
std::optional<Vector> rdr2geo(const Orbit& orbit, const RadarGrid& grid, const RadarPlace& pixel, double height_m);
/// Returns the place in the grid at which the radar sees a point. The search starts from the line `near_line`. Returns
/// nothing if the orbit does not pass the point, or if the radar looks to the other side.
std::optional<RadarPlace> geo2rdr(const Orbit& orbit, const RadarGrid& grid, const Vector& point, double near_line = 0);

/// Returns the direction from a point to a radar, in degrees: from the ellipsoid's normal, and anticlockwise from
/// north.
std::array<double, 2> line_of_sight(const Vector& point, const Vector& radar);

}  // namespace startile::sar
