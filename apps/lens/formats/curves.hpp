// Critical curves and caustics as text.
#pragma once

#include <startile/tasks/lens/curves.hpp>

namespace startile::formats {

std::string curves_json(std::span<const lens::Curve> curves);
/// A row for each vertex, and a blank line between curves.
std::string curves_table(std::span<const lens::Curve> curves);
/// For DS9. The model must have a reference.
std::string curves_regions(std::span<const lens::Curve> curves, const lens::Model& model);

}  // namespace startile::formats
