// One pass over many images, in bands of rows, which writes their means, their models and their restored images.
#pragma once

#include <startile/tasks/radio/beam.hpp>

namespace startile::radio::detail {

/// What is written for one image. Any of the stores may be empty.
struct SweptImage {
  ImageStore residual = {};    ///< It is read, except that a stack's mean writes it. It may be a dirty image or a PSF.
  double share = 0;            ///< The residual's factor in its stack's mean.
  ImageStore model = {};       ///< It is read. An empty one stands for zeros.
  Beam beam = {};              ///< With no width, the model is left out of the restored image.
  ImageStore model_copy = {};  ///< Takes the model.
  ImageStore restored = {};    ///< Takes the residual plus the model convolved with the beam.
};

/// Images, and the image whose residual is the mean of theirs.
struct ImageStack {
  std::vector<SweptImage> images = {};
  SweptImage mean = {};
};

/// Writes all that the stacks ask for, and waits. A task takes one band of one stack, so it reads each residual once.
/// T is float or double, and is the precision of the bands.
template <class T>
void sweep(Graph& graph, const Shape& shape, const std::vector<ImageStack>& stacks);

}  // namespace startile::radio::detail
