// A coregistration pixel by pixel, in double, from the exact geometry. It shares nothing with the lattice or the
// kernels, and checks them.
#pragma once

#include <startile/tasks/sar/coregister.hpp>

namespace startile::bench {

/// Returns the DEM's height under a point, or NaN if its spline lacks a post.
double plain_dem_height(const sar::Dem& dem, const sar::Vector& point);
/// Returns a pixel's ground point, by bisection. The reference must have one image, and the DEM no voids.
sar::Vector plain_ground_point(const sar::Coregistration& job, const sar::RadarPlace& pixel);
/// Returns a secondary's flattened value at the ground point of a reference pixel, or nothing if the pixel is filled.
/// The secondary must have one image, all of which is valid.
std::optional<std::complex<double>> plain_coregistered(const sar::Acquisition& reference,
                                                       const sar::Acquisition& secondary, const sar::RadarPlace& pixel,
                                                       const sar::Vector& ground);

}  // namespace startile::bench
