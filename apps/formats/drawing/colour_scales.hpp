// Colour bars fitted to a raster's values. Values that are not finite are ignored, and so are a few outliers at each
// end, unless a function says otherwise.
#pragma once

#include <span>
#include <startile/apps/formats/drawing/figure.hpp>

namespace startile::formats::drawing {

inline constexpr double usual_outliers = 0.002;

/// Returns a linear scale that leaves out the fraction `outliers` of the values at each end.
Scale linear_scale(std::string label, std::span<const double> values, double outliers = usual_outliers);

/// Returns a linear scale with zero in its middle, for the diverging palette.
Scale symmetric_scale(std::string label, std::span<const double> values);

/// Returns a logarithmic scale, or an asinh scale if more than a few values are zero or negative.
Scale logarithmic_scale(std::string label, std::span<const double> values);

/// Returns a scale for sources in noise: linear through the noise, and logarithmic from there to the highest value.
Scale noise_to_peak_scale(std::string label, std::span<const double> values);

}  // namespace startile::formats::drawing
