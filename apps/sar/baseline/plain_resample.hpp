// The resampling formula term by term, in double. It shares nothing with the kernels, and checks them.
#pragma once

#include <startile/tasks/sar.hpp>

namespace startile::bench {

std::complex<double> plain_pixel(const sar::Raster& raster, Index line, Index sample);
double plain_polynomial(const sar::Polynomial& p, double line, double sample);
/// Nothing for a pixel that is filled.
std::optional<std::complex<double>> plain_resampled(const sar::Resampling& job, Index line, Index sample);

}  // namespace startile::bench
