// The figure of a radar job's outputs.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>
#include <startile/apps/sar/formats/images.hpp>
#include <startile/apps/sar/formats/map_grid.hpp>

namespace startile::formats {

/// Returns a figure of the amplitude, and of any fringes and coherence, once they are written. Its axes count lines and
/// samples before the looks, or are map coordinates if the inputs lie on a `map`.
drawing::Figure sar_figure(const SarImages& images, const sar::Looks& looks, const std::optional<MapGrid>& map,
                           std::string title);

}  // namespace startile::formats
