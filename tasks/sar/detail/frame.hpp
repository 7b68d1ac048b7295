#pragma once

#include <startile/codelets/sar/resample.hpp>
#include <startile/tasks/sar.hpp>

namespace startile::sar::detail {

/// A resampling's parameters, as the kernels take them. `table` holds all coefficients and Doppler values.
struct Setting {
  Frame frame{};
  std::vector<double> table;

  /// Checks the parameters.
  explicit Setting(const Resampling& job);
};

constexpr int type_code(PixelType type) { return FLOAT32 + static_cast<int>(type); }
static_assert(type_code(PixelType::complex_float16) == COMPLEX_FLOAT16);

inline int type_code(const std::optional<Raster>& raster) { return raster ? type_code(raster->type) : ABSENT; }

}  // namespace startile::sar::detail
