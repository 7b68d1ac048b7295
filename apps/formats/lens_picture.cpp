#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/formats/lens_picture.hpp>
#include <startile/apps/formats/picture.hpp>

namespace startile::formats {

lens::Grid picture_grid(const lens::Field& field, double longer_side) {
  const double width = field.x_max - field.x_min;
  const double height = field.y_max - field.y_min;
  const auto dots = [&](double arcsec) {
    return std::max<Index>(2, std::llround(arcsec / std::max(width, height) * longer_side));
  };
  return {field, dots(width), dots(height)};
}

std::string lens_picture(const lens::Grid& grid, double z_source, std::vector<double> mu,
                         std::span<const lens::Curve> curves, const Marks& marks) {
  constexpr Colour red{255, 64, 56};
  constexpr Colour yellow{255, 214, 48};
  constexpr Colour cyan{64, 224, 255};
  constexpr Colour green{96, 255, 112};
  const lens::Field& field = grid.field;
  Panel panel{fmt::format("mu at z {}   x {:.4g} to {:.4g}   y {:.4g} to {:.4g}",
                          z_source == lens::normalised ? "norm" : fmt::format("{:.4g}", z_source), field.x_min,
                          field.x_max, field.y_min, field.y_max),
              Panel::Scale::backdrop, grid.nx, grid.ny, std::move(mu)};
  const auto dot = [&](const lens::Offset& at, double right = 0, double up = 0) {
    return std::array{(at.x_arcsec - field.x_min) / grid.step_x() + right,
                      (at.y_arcsec - field.y_min) / grid.step_y() + up};
  };
  for (const auto& [line, colour] :
       {std::pair(&lens::Curve::caustic, yellow), std::pair(&lens::Curve::critical, red)}) {
    for (const lens::Curve& curve : curves) {
      Stroke& stroke = panel.strokes.emplace_back(Stroke{colour, {}});
      for (const lens::Offset& at : curve.*line) stroke.points.push_back(dot(at));
      if (curve.is_closed) stroke.points.push_back(dot((curve.*line)[0]));
    }
  }
  for (const lens::Offset& at : marks.rings) {
    Stroke& stroke = panel.strokes.emplace_back(Stroke{cyan, {}});
    for (int n = 0; n <= 32; ++n)
      stroke.points.push_back(
          dot(at, 8 * std::cos(n * std::numbers::pi / 16), 8 * std::sin(n * std::numbers::pi / 16)));
  }
  for (const lens::Offset& at : marks.crosses) {
    for (const double up : {-5, 5}) panel.strokes.push_back({green, {dot(at, -5, -up), dot(at, 5, up)}});
  }
  return png_of({panel});
}

}  // namespace startile::formats
