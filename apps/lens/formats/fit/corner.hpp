// Corner plots: each parameter's histogram, and the contours of each pair.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/lens/formats/fit/fit_file.hpp>
#include <startile/tasks/lens/fit.hpp>

namespace startile::formats {

/// Returns how many pages the parameters need.
Index corner_pages(const lens::FitProblem& problem);

/// Returns one page, counted from 0. The result must have samples.
drawing::Figure corner_figure(const FitFile& file, const lens::FitResult& result, Index page);

}  // namespace startile::formats
