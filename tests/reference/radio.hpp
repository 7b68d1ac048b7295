// Radio imaging by direct sums, and its approximations by plain loops.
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

/// W-projection with no table and no grid: each sample has its own kernel, whose taps go straight to the pixels.
class Projection {
 public:
  /// The grid has `cells_x` by `cells_y` cells.
  Projection(const radio::Field& field, Index cells_x, Index cells_y, int planes, int oversample,
             const std::vector<Visibility>& samples);

  [[nodiscard]] std::vector<double> dirty_image() const;
  [[nodiscard]] std::vector<std::complex<double>> visibilities(const std::vector<double>& model) const;

  int widest = 0;  ///< Of the samples' kernels, in cells.

 private:
  std::vector<Visibility> samples_;
  std::vector<std::vector<std::complex<double>>> responses_;  // What a value of 1 adds to each pixel, for each sample.
};

/// A minor cycle on the pixels that are at least `least`, within the mask if there is one. Returns the model.
std::vector<double> minor_cycle(std::vector<double> residual, const std::vector<double>& psf, Index nx,
                                const std::vector<char>& mask, double gain, double least, Index most_steps);

}  // namespace startile::reference
