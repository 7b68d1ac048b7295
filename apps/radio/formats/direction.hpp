// Directions on the sky, and the axes of the plane that touches the sky there. It keeps to C++17, as casacore must.
#pragma once

#include <array>
#include <cmath>

namespace startile::formats {

/// FK4 and FK5 go with an equinox. FK5 at the equinox 2000 is always given as `j2000`.
enum class Frame { j2000, icrs, fk4, fk5, galactic };

struct Direction {
  double ra_deg = 0;
  double dec_deg = 0;
  double up_deg = 0;  ///< The position angle of the tangent plane's m axis, from north through east.
  Frame frame = Frame::j2000;
  double equinox = 2000;

  /// Whether an image can be labelled with these numbers as they are.
  [[nodiscard]] bool is_j2000_or_icrs() const { return frame == Frame::j2000 || frame == Frame::icrs; }
};

/// The direction of a recording's w axis, in J2000 or ICRS. `up_deg` is the position angle of its v axis.
struct PhaseCentre : Direction {
  bool was_fk4 = false;  ///< The file gives it in FK4, such as B1950.
  double mjd = 0;        ///< The time at which frames are converted; 0 if the file has none.
};

using UnitVector = std::array<double, 3>;

inline double dot(const UnitVector& a, const UnitVector& b) { return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]; }

/// The l, m and n axes at a direction. At a pole, north is the limit along the meridian of `ra_deg`.
inline std::array<UnitVector, 3> axes_at(const Direction& direction) {
  constexpr double degree = M_PI / 180;
  const double ra = std::remainder(direction.ra_deg, 360) * degree;
  const double dec = direction.dec_deg * degree;
  const double up = direction.up_deg * degree;
  const UnitVector east{-std::sin(ra), std::cos(ra), 0};
  const UnitVector north{-std::sin(dec) * std::cos(ra), -std::sin(dec) * std::sin(ra), std::cos(dec)};
  std::array<UnitVector, 3> axes{};
  for (std::size_t k = 0; k < 3; ++k) {
    axes[0][k] = std::cos(up) * east[k] - std::sin(up) * north[k];
    axes[1][k] = std::sin(up) * east[k] + std::cos(up) * north[k];
  }
  axes[2] = {std::cos(dec) * std::cos(ra), std::cos(dec) * std::sin(ra), std::sin(dec)};
  return axes;
}

/// In radians.
inline double angle_between(const UnitVector& a, const UnitVector& b) {
  return 2 * std::atan2(std::hypot(a[0] - b[0], a[1] - b[1], a[2] - b[2]),
                        std::hypot(a[0] + b[0], a[1] + b[1], a[2] + b[2]));
}

/// In radians, by the numbers alone: both directions must be in one frame.
inline double separation(const Direction& a, const Direction& b) { return angle_between(axes_at(a)[2], axes_at(b)[2]); }

}  // namespace startile::formats
