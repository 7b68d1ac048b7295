// Radio imaging by direct sums.
#pragma once

#include <startile/tasks/radio.hpp>

namespace startile::reference {

struct Visibility {
  double u, v, w;  ///< In wavelengths.
  std::complex<double> value;
  double weight;
};

std::vector<double> dirty_image(const radio::Field& field, const std::vector<Visibility>& samples);
/// With each sample's weight, and without its value.
std::vector<std::complex<double>> visibilities(const radio::Field& field, const std::vector<double>& model,
                                               const std::vector<Visibility>& samples);

}  // namespace startile::reference
