/// \file
/// The steps after imaging: the mean over groups of channels, and restoring. They work through the images in narrow
/// bands, within the graph's memory. They run on the calling rank alone, and wait for the graph.
#pragma once

#include <startile/tasks/radio/beam.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::radio {

/// Writes the residual plus the model convolved with the beam to `restored`. Both images have this shape. Throws
/// InputError if the model has components and the beam's widths are not positive.
void restore(Graph& graph, const Shape& shape, const SkyModel& model, const Beam& beam, const ImageStore& residual,
             const ImageStore& restored);

/// Returns the outcome of all groups of channels together, of which there must be at least one. Counts are summed,
/// `planes` is the largest, and the model is the groups' mean by the sums of their weights. The other members of the
/// summary are the last group's.
Outcome combined(std::span<const Outcome> groups);

/// Completes the images of an imaging job, and returns a beam for each of `sets`.
///
/// `sets` has an entry for each of `outcomes`, whose dirty image, PSF and any residual can be read. If it has one more,
/// that entry takes the means of those images, by the sums of the groups' weights. Every set with a residual then gets
/// its model and its restored image. A PSF that no Gaussian fits gets a circular beam as wide as the finest fringe.
std::vector<Beam> complete_images(Graph& graph, const Field& field, std::span<const Outcome> outcomes,
                                  std::span<const ImageSet> sets, bool circular_beam);

}  // namespace startile::radio
