// The models that a job predicts, and those that it continues from.
#pragma once

#include <startile/tasks/radio/detail/clean/deconvolver.hpp>
#include <startile/tasks/radio/detail/clean/painter.hpp>
#include <startile/tasks/radio/detail/imager.hpp>

namespace startile::radio::detail {

/// Returns a loader of the sum of `pixels` and `components`, of which either may be missing. The components are drawn
/// on the site that needs them. They and the painter must outlive the loader. V is the precision of the job.
template <class V>
ModelLoader loader_of(Graph& graph, Painter& painter, const ImageStore& pixels, const SkyModel* components);

/// Returns the pixels of a model image that are not 0, as components of scale 0. It waits for the reading.
SkyModel components_of(Graph& graph, const ImageStore& model, const Shape& shape);

/// Adds the polynomial that fits the models of the channels, by least squares with their weights. It has as many terms
/// as `spectrum`, which must have no more than there are channels of any weight.
void add_fit(SpectralModel& spectrum, const JoinedImages& images, const std::vector<SkyModel>& models);

}  // namespace startile::radio::detail
