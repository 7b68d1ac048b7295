// The likelihood of multiple images, one image and one trial at a time, on the plain lensing formulas.
#pragma once

#include <startile/tasks/lens/likelihood.hpp>

namespace startile::reference {

/// Returns a model's score with its images, and without a gradient.
lens::Score score(const lens::Model& model, const lens::Observations& observed);

}  // namespace startile::reference
