// The likelihood of multiple images, one image and one trial at a time, on the plain lensing formulas.
#pragma once

#include <startile/tasks/lens/likelihood.hpp>
#include <startile/tests/support/lens.hpp>

namespace startile::reference {

/// Returns where the descent from `start` towards an image of `source` ends.
lens::Offset image_near(const lens::PlainLens& plain, const lens::Offset& start, const lens::Offset& source);

/// Returns a model's score with its images, and without a gradient.
lens::Score score(const lens::Model& model, const lens::Observations& observed);

}  // namespace startile::reference
