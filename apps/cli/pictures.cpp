#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/formats/drawing/drawing.hpp>

namespace startile::cli {

namespace drawing = formats::drawing;

std::vector<Option> picture_options(const std::string& subject, const std::string& stem) {
  return {
      {"--png", "[FILE.png]", "Also draws " + subject + " (default: " + stem + ".png)"},
      {"--svg", "[FILE.svg]", "Draws that figure as SVG, with text that can be edited (default: " + stem + ".svg)"}};
}

PictureFiles::PictureFiles(const Inputs& inputs)
    : is_wanted_(inputs.arguments().has("--png") || inputs.arguments().has("--svg")) {
  if (is_wanted_ && inputs.ranks().is_root()) drawing::check_can_draw();
}

void PictureFiles::open(CommandOutputs& outputs, const std::string& stem) {
  png_ = outputs.for_flag("--png", stem + ".png", formats::earlier_png());
  svg_ = outputs.for_flag("--svg", stem + ".svg", formats::earlier_svg());
}

void PictureFiles::write(const std::function<drawing::Figure()>& make_figure) const {
  if (png_ == nullptr && svg_ == nullptr) return;
  const drawing::Figure figure = make_figure();
  if (png_ != nullptr) png_->append(drawing::draw(figure, drawing::FileFormat::png));
  if (svg_ != nullptr) svg_->append(drawing::draw(figure, drawing::FileFormat::svg));
}

}  // namespace startile::cli
