// The Doppler and the carrier of a TOPS burst.
#pragma once

#include <startile/tasks/sar/parameters.hpp>

namespace startile::formats {

/// A polynomial in (range − mean) / norm, with ranges in metres.
struct RangePolynomial {
  std::vector<double> coeffs;
  double mean;
  double norm;

  double operator()(double range) const;
};

struct TopsSweep {
  Shape burst;
  sar::RangeGeometry geometry;
  double line_spacing_s;
  double speed_m_s;
  double steering_rad_s;
  RangePolynomial centroid_hz;
  RangePolynomial fm_rate_hz_s;
};

sar::Parameters tops_phases(const TopsSweep& sweep);

}  // namespace startile::formats
