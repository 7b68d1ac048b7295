/// @file
/// What a resampling needs besides its images: polynomials, a Doppler table and the range geometry.
#pragma once

#include <optional>
#include <startile/runtime/view.hpp>
#include <vector>

namespace startile::sar {

/// The most rows, and the most columns, of a polynomial's coefficients.
inline constexpr Index max_polynomial_side = 64;
/// The most values in a Doppler table.
inline constexpr Index max_doppler_values = Index{1} << 22;

/// A polynomial over an image. As in ISCE, its coordinates count from 1. So at 0-based line y and sample x its value is
/// the sum of coeffs[m][n] · ((y + 1 − azimuth_mean) / azimuth_norm)^m · ((x + 1 − range_mean) / range_norm)^n.
struct Polynomial {
  /// Rows of one length, with finite values. There are from 1 to `max_polynomial_side` rows and columns.
  std::vector<std::vector<double>> coeffs = {{0}};
  double azimuth_mean = 0;  ///< In lines.
  double azimuth_norm = 1;  ///< In lines, and not 0.
  double range_mean = 0;    ///< In samples.
  double range_norm = 1;    ///< In samples, and not 0.
};

/// The Doppler centroid on an evenly spaced grid over the secondary. It is interpolated bilinearly, and beyond the grid
/// it keeps its edge values.
struct DopplerTable {
  Index rows = 0;     ///< The values along azimuth, at least 1.
  Index columns = 0;  ///< The values along range, at least 1.
  /// `rows` × `columns` finite values, row after row, and at most `max_doppler_values`.
  std::vector<double> radians_per_line = {};
  double first_line = 0;    ///< The 0-based line of the secondary at which the first row lies.
  double first_sample = 0;  ///< The 0-based sample of the secondary at which the first column lies.
  double line_step = 1;     ///< The lines from one row to the next, and not 0.
  double sample_step = 1;   ///< The samples from one column to the next, and not 0.
};

/// An image's sampling in slant range, in metres.
struct RangeGeometry {
  double wavelength_m = 0;      ///< The radar's wavelength, above 0.
  double starting_range_m = 0;  ///< The slant range of sample 0.
  double range_spacing_m = 0;   ///< The slant range from one sample to the next, above 0.
};

/// The geometry of both images, from which the geometric fringes are computed and removed.
struct Flattening {
  RangeGeometry secondary;
  RangeGeometry reference;
};

/// The smooth terms of a resampling. Each is 0 by default.
struct Parameters {
  Polynomial azimuth_offset = {};  ///< In lines, over the reference's grid. It is added to the azimuth offsets' raster.
  Polynomial range_offset = {};    ///< In samples, over the reference's grid. It is added to the range offsets' raster.
  Polynomial doppler = {};         ///< The Doppler centroid in radians per line, over the secondary.
  std::optional<DopplerTable> doppler_table = {};  ///< If given, the table replaces `doppler`.
  Polynomial azimuth_carrier = {};                 ///< A phase in radians over the secondary, such as a TOPS ramp.
  Polynomial range_carrier = {};                   ///< A phase in radians that is added to `azimuth_carrier`.
  std::optional<Flattening> flattening = {};       ///< If given, the geometric fringes are removed.
};

}  // namespace startile::sar
