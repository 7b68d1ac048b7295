// Turns a figure into a PNG or SVG file. Cairo is loaded by the first call.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>

namespace startile::formats::drawing {

/// Throws a MachineError that names the package to install, if Cairo or a font is missing.
void check_can_draw();

/// Returns the bytes of the file. Any thread may call it.
std::string draw(const Figure& figure, FileFormat format);

}  // namespace startile::formats::drawing
