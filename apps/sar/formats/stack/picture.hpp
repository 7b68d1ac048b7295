// The figure of a stack.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/sar/formats/stack/folder.hpp>

namespace startile::formats {

/// Returns each date's mean coherence with the reference and its two shifts, and maps of the first dates' coherence.
/// The folder must have been written.
drawing::Figure stack_figure(const StackFolder& folder);

}  // namespace startile::formats
