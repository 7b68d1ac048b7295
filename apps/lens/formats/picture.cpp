#include <fmt/format.h>

#include <cmath>
#include <startile/apps/formats/drawing/colour_scales.hpp>
#include <startile/apps/lens/formats/picture.hpp>

namespace startile::formats {

using drawing::Colour;
using drawing::Palette;
using drawing::Panel;
using drawing::Symbol;
using lens::Map;

namespace {

struct MapCaption {
  const char* title;
  const char* symbol_and_unit;
};

MapCaption caption_of(Map map, std::string_view name) {
  if (name.starts_with("mass")) return {"Surface mass density", "Σ (solar masses / arcsec²)"};
  constexpr std::array<MapCaption, lens::map_count> captions{{{"Deflection along x", "α₁ (arcsec)"},
                                                              {"Deflection along y", "α₂ (arcsec)"},
                                                              {"Convergence", "κ"},
                                                              {"Shear, first component", "γ₁"},
                                                              {"Shear, second component", "γ₂"},
                                                              {"Magnification", "|μ|"},
                                                              {"Rotation", "ω"},
                                                              {"Lensing potential", "ψ (arcsec²)"}}};
  return captions.at(static_cast<std::size_t>(map));
}

std::string title_of(const MapCaption& caption, const std::string& name) {
  const std::size_t dash = name.find('-');
  if (dash == std::string::npos) return caption.title;
  const std::string summary = name.substr(dash + 1);
  return fmt::format("{}: {}", caption.title,
                     summary == "std"           ? "standard deviation"
                     : summary.starts_with('p') ? summary.substr(1) + "th percentile"
                                                : summary);
}

drawing::Point point_of(const lens::Offset& at) { return {at.x_arcsec, at.y_arcsec}; }

drawing::Lines lines_of(const char* name, const Colour& colour, std::span<const lens::Curve> curves,
                        std::vector<lens::Offset> lens::Curve::*vertices) {
  drawing::Lines lines{name, colour, {}, 0.6};
  for (const lens::Curve& curve : curves) {
    std::vector<drawing::Point>& path = lines.paths.emplace_back();
    std::ranges::transform(curve.*vertices, std::back_inserter(path), point_of);
    if (curve.is_closed && !path.empty()) path.push_back(path.front());
  }
  return lines;
}

void add_marks(Panel& panel, const char* name, const Colour& colour, Symbol symbol, std::span<const Mark> marks) {
  drawing::Markers markers{name, colour, symbol};
  for (const auto& [at, label, radius] : marks) {
    if (radius > 0) {
      panel.ellipses.push_back({"Einstein ring", colour, point_of(at), 2 * radius, 2 * radius});
    } else {
      markers.points.push_back(point_of(at));
    }
    if (!label.empty()) panel.labels.push_back({label, colour, {at.x_arcsec, at.y_arcsec + radius}});
  }
  panel.markers.push_back(std::move(markers));
}

double aspect_of(const lens::Field& field) { return (field.x_max - field.x_min) / (field.y_max - field.y_min); }

}  // namespace

lens::Grid picture_grid(const lens::Field& field) {
  const auto side = [](double relative_length) {
    return Index{std::llround(drawing::panel_pixels(1) * std::clamp(relative_length, 1 / drawing::most_aspect, 1.0))};
  };
  return {field, side(aspect_of(field)), side(1 / aspect_of(field))};
}

drawing::Figure lens_figure(const ParFile& par, const lens::Field& field, std::optional<double> z_source) {
  drawing::Figure figure{par.files[0].filename().string(), "", aspect_of(field)};
  if (z_source)
    figure.title += *z_source == lens::normalised ? ", for distance ratios of 1"
                                                  : fmt::format(", source plane at z = {:.4g}", *z_source);
  if (const std::optional<lens::SkyPosition>& origin = par.model.reference)
    figure.subtitle = fmt::format("Offsets from RA {:.6f}°, Dec {}{:.6f}°", origin->ra_deg,
                                  origin->dec_deg < 0 ? "−" : "+", std::abs(origin->dec_deg));
  return figure;
}

Panel map_panel(const lens::Model& model, const lens::Grid& grid, Map map, const std::string& name,
                const Shape& samples, std::vector<double> values) {
  const MapCaption caption = caption_of(map, name);
  if (map == Map::mu) std::ranges::transform(values, values.begin(), [](double mu) { return std::abs(mu); });
  // The field's corners are the centres of pixels, which reach half a step further.
  const drawing::Point low{grid.field.x_min - grid.step_x() / 2, grid.field.y_min - grid.step_y() / 2};
  const drawing::Point high{grid.field.x_max + grid.step_x() / 2, grid.field.y_max + grid.step_y() / 2};
  drawing::Raster raster{samples.nx, samples.ny, std::move(values), low, high};
  if (map == Map::kappa || map == Map::mu || name.ends_with("std")) {
    raster.bar = drawing::logarithmic_scale(caption.symbol_and_unit, raster.values);
    // The magnification has no bound at a critical curve, whose few pixels should not take up most of the bar.
    if (map == Map::mu && raster.bar.from < 10 && raster.bar.to > 100) {
      raster.bar.from = std::min(raster.bar.from, 1.0);
      raster.bar.to = 100;
    }
  } else if (map == Map::potential) {
    raster.palette = Palette::blue_to_yellow;
    raster.bar = drawing::linear_scale(caption.symbol_and_unit, raster.values);
  } else {
    raster.palette = Palette::diverging;
    raster.bar = drawing::symmetric_scale(caption.symbol_and_unit, raster.values);
  }
  return {title_of(caption, name),
          {model.reference ? "x (arcsec, to the West)" : "x (arcsec)", low.x, high.x},
          {model.reference ? "y (arcsec, to the North)" : "y (arcsec)", low.y, high.y},
          std::move(raster)};
}

drawing::Figure magnification_figure(const ParFile& par, const lens::Grid& grid, double z_source,
                                     std::vector<double> mu, std::span<const lens::Curve> curves, const Marks& marks) {
  constexpr Colour red{255, 80, 64};
  constexpr Colour yellow{255, 214, 48};
  constexpr Colour cyan{80, 224, 255};
  Panel panel = map_panel(par.model, grid, Map::mu, "mu", {grid.nx, grid.ny}, std::move(mu));
  panel.title.clear();
  panel.raster->palette = Palette::grey;
  panel.raster->bar.label = "Magnification |μ|";
  panel.lines = {lines_of("Caustic", yellow, curves, &lens::Curve::caustic),
                 lines_of("Critical curve", red, curves, &lens::Curve::critical)};
  add_marks(panel, "Observed image", cyan, Symbol::circle, marks.observed);
  if (marks.observed.empty()) {
    add_marks(panel, "Image", cyan, Symbol::circle, marks.images);
  } else {
    add_marks(panel, "Predicted image", drawing::white, Symbol::cross, marks.images);
  }
  add_marks(panel, "Source", drawing::white, Symbol::plus, marks.sources);
  drawing::Figure figure = lens_figure(par, grid.field, z_source);
  figure.panels.push_back(std::move(panel));
  return figure;
}

}  // namespace startile::formats
