#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/formats/drawing/drawing.hpp>

namespace startile::cli {

namespace drawing = formats::drawing;

std::vector<Option> picture_options(const std::string& subject, const std::string& stem) {
  return {
      {"--png", "[FILE.png]", "Also draws " + subject + " (default: " + stem + ".png)"},
      {"--svg", "[FILE.svg]", "Draws that figure as SVG, with text that can be edited (default: " + stem + ".svg)"}};
}

bool wants_picture(const Arguments& arguments) { return arguments.has("--png") || arguments.has("--svg"); }

PictureFiles::PictureFiles(Invocation& invocation, const std::string& stem)
    : png_(invocation.output_for("--png", stem + ".png", formats::earlier_png())),
      svg_(invocation.output_for("--svg", stem + ".svg", formats::earlier_svg())) {
  if (!wants_picture(invocation.arguments())) return;
  invocation.ranks().together([&] {
    if (invocation.ranks().is_root()) drawing::check_can_draw();
  });
}

void PictureFiles::write(const std::function<drawing::Figure()>& make_figure) const {
  if (png_ == nullptr && svg_ == nullptr) return;
  const drawing::Figure figure = make_figure();
  if (png_ != nullptr) png_->append(drawing::draw(figure, drawing::FileFormat::png));
  if (svg_ != nullptr) svg_->append(drawing::draw(figure, drawing::FileFormat::svg));
}

}  // namespace startile::cli
