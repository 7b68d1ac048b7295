// What libstartile_drawing.so exports. Only that library is linked with Cairo.
#pragma once

#include <startile/apps/formats/drawing/figure.hpp>

namespace startile::formats::drawing {

struct Module {
  void (*check_font)();
  std::string (*draw)(const Figure&, FileFormat);
};

}  // namespace startile::formats::drawing

extern "C" const startile::formats::drawing::Module* startile_drawing();
