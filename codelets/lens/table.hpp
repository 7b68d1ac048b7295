// The halo table that the lens codelets read.
#pragma once

#include <cmath>
#include <limits>
#include <span>
#include <startile/runtime/view.hpp>
#include <vector>

namespace startile::lens::detail {

#include <startile/codelets/lens/physics/universe.math.h>
#include <startile/codelets/lens/types.math.h>

template <class scalar>
struct Layout {
#include <startile/codelets/lens/halo.math.h>
};

template <class T>
using Entry = typename Layout<T>::Halo;

/// A halo in angles, with its distance ratio in the amplitude.
struct Deflector {
  enum class Shape {
    isothermal = SHAPE_DPIE,
    sie = SHAPE_SIE,
    nfw = SHAPE_NFW,
    point = SHAPE_POINT,
    sheet = SHAPE_SHEET
  };
  Shape shape = Shape::isothermal;  ///< An isothermal halo is a PIEMD, or with a finite cut a dPIE.
  double x_arcsec = 0;
  double y_arcsec = 0;
  double angle_rad = 0;
  double ellipticity = 0;
  /// The ratio times 6Kσ², or 4Kσ² for an SIE, or a point mass's b in arcsec². For a sheet it is the ratio alone.
  double amplitude = 0;
  double core_arcsec = 0;  ///< For an NFW halo, the scale radius.
  double cut_arcsec = 0;
  double kappa = 0;
  double gamma = 0;
};

/// Pixel i of `count` is at first + i·step. With no pixels, a kernel's coordinates are angles.
struct Axis {
  double first = 0;
  double step = 1;
  Index count = 0;

  /// A pixel that misses a halo's centre by no more than this is at the centre.
  [[nodiscard]] double rounding_at(double pixel) const {
    return 2 * std::numeric_limits<double>::epsilon() * (std::abs(first) + pixel * step);
  }
};

struct HaloCounts {
  int plain = 0;  ///< The dPIEs that the fast path takes. They come first.
  int all = 0;
};

template <class T>
struct Table {
  std::vector<Entry<T>> entries;
  HaloCounts counts;
};

template <class T>
Table<T> make_table(std::span<const Deflector> deflectors, const Axis& x, const Axis& y);

}  // namespace startile::lens::detail
