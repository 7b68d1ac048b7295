// The steps before and after the search for images.
#pragma once

#include <startile/tasks/lens/detail/newton.hpp>
#include <startile/tasks/lens/images.hpp>

namespace startile::lens::detail {

/// It checks the model and the sources.
Planes planes_for(const Model& model, std::span<const Source> sources);

std::vector<Target> targets_of(Tracer& tracer, std::span<const Source> sources);

/// In the order of the solutions, each with the time of its arrival in place of a delay.
std::vector<Image> arrivals(Tracer& tracer, const Model& model, std::span<const Source> sources,
                            std::span<const Target> targets, std::span<const Solution> solutions);

}  // namespace startile::lens::detail
