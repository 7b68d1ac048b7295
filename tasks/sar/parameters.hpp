// What a resampling needs besides its images.
#pragma once

#include <optional>
#include <startile/runtime/view.hpp>
#include <vector>

namespace startile::sar {

inline constexpr Index max_polynomial_side = 64;
inline constexpr Index max_doppler_values = Index{1} << 22;

/// As in ISCE, it takes coordinates that count from 1: at 0-based line y and sample x it is the sum of
/// coeffs[m][n] · ((y + 1 − azimuth_mean) / azimuth_norm)^m · ((x + 1 − range_mean) / range_norm)^n.
struct Polynomial {
  std::vector<std::vector<double>> coeffs = {{0}};
  double azimuth_mean = 0;
  double azimuth_norm = 1;
  double range_mean = 0;
  double range_norm = 1;
};

/// An even grid over the secondary, which is interpolated bilinearly. Beyond it the edge values hold.
struct DopplerTable {
  Index rows = 0;
  Index columns = 0;
  std::vector<double> radians_per_line = {};  ///< Row after row.
  double first_line = 0;                      ///< Where the first value lies, from 0.
  double first_sample = 0;
  double line_step = 1;
  double sample_step = 1;
};

struct RangeGeometry {
  double wavelength_m = 0;
  double starting_range_m = 0;
  double range_spacing_m = 0;
};

struct Flattening {
  RangeGeometry secondary;
  RangeGeometry reference;
};

struct Parameters {
  // In pixels, secondary minus reference, over the reference's grid. They add to the rasters.
  Polynomial azimuth_offset = {};
  Polynomial range_offset = {};
  // Over the secondary.
  Polynomial doppler = {};                         ///< In radians per line.
  std::optional<DopplerTable> doppler_table = {};  ///< It stands in for `doppler`.
  Polynomial azimuth_carrier = {};                 ///< In radians, as is the next.
  Polynomial range_carrier = {};
  std::optional<Flattening> flattening = {};
};

}  // namespace startile::sar
