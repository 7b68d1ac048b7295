// The steps before and after the search for images.
#pragma once

#include <startile/tasks/lens/detail/newton.hpp>
#include <startile/tasks/lens/images.hpp>

namespace startile::lens::detail {

/// Checks the model and the sources, of which one must be lensed.
LensPlanes planes_for(const Model& model, std::span<const Source> sources);

/// Whether some halo is in front of this redshift.
bool is_lensed(const Model& model, double z_source);

std::vector<Target> targets_of(Tracer& tracer, std::span<const Source> sources);

/// Returns an image for each solution, in their order, with its time of arrival in place of a delay.
std::vector<Image> arrivals(Tracer& tracer, const Model& model, std::span<const Source> sources,
                            std::span<const Target> targets, std::span<const Solution> solutions);

}  // namespace startile::lens::detail
