// Quick-look pictures.
#pragma once

#include <startile/runtime/view.hpp>
#include <string>
#include <vector>

namespace startile::formats {

struct Panel {
  enum class Scale {
    linear,
    logarithmic,  ///< Of the magnitude.
    deep,         ///< Linear through the noise, and logarithmic above it.
    around_zero,  ///< Blue below and red above.
    phase,        ///< Radians, round a wheel of colours.
    fraction,     ///< From black at 0 to white at 1.
  };
  std::string title;  ///< Lower-case letters and digits.
  Scale scale = Scale::linear;
  Index width = 0;
  Index height = 0;
  std::vector<double> values;  ///< From the bottom row up. NaN is left blank.
};

/// The bytes of a PNG with panels of one size, three to a row. Each is stretched between its own percentiles.
std::string png_of(const std::vector<Panel>& panels);

}  // namespace startile::formats
