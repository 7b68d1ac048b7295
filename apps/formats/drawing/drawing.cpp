#include <startile/apps/formats/drawing/drawing.hpp>
#include <startile/apps/formats/drawing/module.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>

namespace startile::formats::drawing {

namespace {

const Module& loaded_module() {
  static const detail::SharedLibrary library({"$ORIGIN/libstartile_drawing.so", "libstartile_drawing.so"});
  return *library.find<decltype(startile_drawing)>("startile_drawing")();
}

}  // namespace

void check_can_draw() { loaded_module().check_font(); }

std::string draw(const Figure& figure, FileFormat format) { return loaded_module().draw(figure, format); }

}  // namespace startile::formats::drawing
