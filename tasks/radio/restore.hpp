/// \file
/// The steps after imaging: the means over output channels, the beams, the model images and the restored images. They
/// work through the images in bands, within the graph's memory. They run on the calling rank alone, and wait for the
/// graph.
#pragma once

#include <startile/tasks/radio/beam.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::radio {

/// Writes the residual plus the model convolved with the beam, whose peak is 1, to `restored`. Both images have this
/// shape. Nothing wraps around the edges. Throws InputError if the model has components and the beam fails `check`.
void restore(Graph& graph, const Shape& shape, const SkyModel& model, const Beam& beam, const ImageStore& residual,
             const ImageStore& restored);
/// Restores a model that is given as an image, in Jy per pixel.
void restore(Graph& graph, const Shape& shape, const ImageStore& model, const Beam& beam, const ImageStore& residual,
             const ImageStore& restored);

/// Returns the summary of several output channels together, of which there must be at least one. The samples and the
/// weights are summed, `planes` is the largest, and the other members are the last channel's.
Summary combined(std::span<const Outcome> channels);

/// How `complete_images` finds its beams, and what it adds to the models.
struct Restoring {
  Index polarizations = 1;        ///< P, the number of images in each output channel.
  bool circular_beam = false;     ///< If true, a circle is fitted to each PSF.
  std::optional<Beam> beam = {};  ///< If given, every image has this beam, and nothing is fitted.
  double taper_gaussian = 0;      ///< `Weighting::taper_gaussian`. A fit starts from a circle at least this wide.
  /// The models that CLEAN continued from, in Jy per pixel: none, or one for each outcome. Each is added to its
  /// outcome's components. None may be the same array or file as an image that is written.
  std::vector<ImageStore> earlier_models = {};
};

/// Completes the images of an imaging job of K output channels and P polarisations. Returns a beam for each of `sets`.
///
/// `outcomes` and `sets` have the entry k·P + p for channel k and polarisation p. A channel's PSF is that of its first
/// polarisation. If `sets` has P entries more, those take each polarisation's means over the channels, by the sums of
/// their weights, for each kind of image that they can write. A set's `model` and `restored` are written if they can
/// be. A set whose residual cannot be read is restored from its dirty image. The restored mean is the mean residual
/// plus the mean model in the beam of the mean PSF.
///
/// A PSF that cannot be read, or that no Gaussian fits, gets the circle from which the fit starts. A channel of no
/// weight has a beam of no width, unless one is given, and its model is left out of its restored image.
std::vector<Beam> complete_images(Graph& graph, const Field& field, std::span<const Outcome> outcomes,
                                  std::span<const ImageSet> sets, const Restoring& restoring = {});

}  // namespace startile::radio
