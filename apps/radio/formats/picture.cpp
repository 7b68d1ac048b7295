#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/formats/drawing/colour_scales.hpp>
#include <startile/apps/radio/formats/picture.hpp>

namespace startile::formats {

using drawing::Panel;
using drawing::Raster;
using radio::Beam;

namespace {

constexpr double degrees_per_radian = 180 / std::numbers::pi;

struct Unit {
  const char* name;
  double per_base;  ///< How many of this unit make a radian, or a jansky.
};

/// Returns the first of these units, largest first, in which a value is at least `least`, or else the last one.
Unit unit_for(double value, double least, std::initializer_list<Unit> units) {
  return *std::find_if(units.begin(), units.end() - 1,
                       [&](const Unit& unit) { return value * unit.per_base >= least; });
}

Unit angle_unit(double radians) {
  return unit_for(radians, 2,
                  {{"deg", degrees_per_radian},
                   {"arcmin", 60 * degrees_per_radian},
                   {"arcsec", 3600 * degrees_per_radian},
                   {"mas", 3.6e6 * degrees_per_radian}});
}

/// Returns whether North is up, to the precision at which the figure would state another angle.
bool is_upright(const ImageLabels& labels) { return std::abs(labels.centre.up_deg) < 0.005; }

std::string with_sign(double value, int decimals) {
  const bool is_negative = std::round(value * std::pow(10, decimals)) < 0;
  return fmt::format("{}{:.{}f}", is_negative ? "−" : "+", std::abs(value), decimals);
}

/// Returns the pixels of a box, with no corners or colour bar yet. Each cell is the strongest of the `shrink` ×
/// `shrink` pixels that it covers, so that no source is lost.
Raster strongest_pixels(const RadioImage& image, const Box& box, Index shrink) {
  const Shape cells{ceil_div(box.nx, shrink), ceil_div(box.ny, shrink)};
  Raster raster{cells.nx, cells.ny, std::vector<double>(cells.size()), {}, {}};
  for (Index y = 0; y < box.ny; ++y) {
    const std::vector<double> row = image.read_row(box.y + y);
    double* cell = &raster.values[y / shrink * cells.nx];
    for (Index start = box.x; start < box.x + box.nx; start += shrink, ++cell) {
      for (Index x = start; x < std::min(start + shrink, box.x + box.nx); ++x) {
        if (std::abs(row[x]) > std::abs(*cell)) *cell = row[x];
      }
    }
  }
  return raster;
}

/// Draws the beam in a box in the panel's bottom left corner. `pixel` is a pixel's size in the axes' unit.
void add_beam(Panel& panel, const Beam& beam, double pixel, double pixel_radians, const drawing::Colour& colour) {
  const Unit unit = angle_unit(beam.minor * pixel_radians);
  const double scale = pixel_radians * unit.per_base;
  const double field = std::min(panel.y.to - panel.y.from, panel.x.from - panel.x.to);
  const double half_box = std::clamp(0.7 * beam.major * pixel, field / 40, field / 2.2);
  const drawing::Point centre{panel.x.from - half_box - field / 40, panel.y.from + half_box + field / 40};
  drawing::Lines box{"", colour, {{}}, 0.5};
  for (const auto& [x, y] : {std::pair(-1, -1), {1, -1}, {1, 1}, {-1, 1}, {-1, -1}})
    box.paths[0].push_back({centre.x + x * half_box, centre.y + y * half_box});
  panel.lines.push_back(std::move(box));
  // The position angle runs from North, which is y, through East, which is x.
  panel.ellipses.push_back({fmt::format("Beam (FWHM): {:.3g} × {:.3g} {}, at position angle {}°", beam.major * scale,
                                        beam.minor * scale, unit.name, with_sign(beam.angle_deg, 0)),
                            colour, centre, beam.major * pixel, beam.minor * pixel, 90 - beam.angle_deg, true});
}

/// Returns a panel around the phase centre, with the image's proportions and up to `side` pixels on its shorter side.
/// The caller sets the panel's colour bar.
Panel panel_of(const char* title, const RadioImage& image, Index side, const Beam& beam,
               const drawing::Colour& beam_colour = drawing::white) {
  const ImageLabels& labels = image.labels();
  const radio::Field& field = labels.field;
  const Index shorter = std::min(field.nx, field.ny);
  const Shape shown{field.nx * std::min(side, shorter) / shorter, field.ny * std::min(side, shorter) / shorter};
  const Index longer = std::max(shown.nx, shown.ny);
  const Index half_x = shown.nx / 2;
  const Index half_y = shown.ny / 2;

  // Pixels are even in the direction cosines, which stand for angles only near the phase centre.
  const double reach = static_cast<double>(longer) / 2 * field.dm;
  const Unit unit = reach > 0.1 ? Unit{"direction cosine", 1} : angle_unit(reach);
  const auto corner = [&](Index x, Index y) {
    return drawing::Point{(static_cast<double>(x - half_x) - 0.5) * field.dl * unit.per_base,
                          (static_cast<double>(y - half_y) - 0.5) * field.dm * unit.per_base};
  };
  const Index shrink = ceil_div(longer, drawing::panel_pixels(2));
  Raster raster = strongest_pixels(image, {field.nx / 2 - half_x, field.ny / 2 - half_y, shown.nx, shown.ny}, shrink);
  const drawing::Point first = corner(0, 0);
  const drawing::Point last = corner(shown.nx, shown.ny);
  raster.first_corner = first;
  raster.last_corner = corner(raster.nx * shrink, raster.ny * shrink);

  Panel panel{title,
              {fmt::format("{} ({})", is_upright(labels) ? "East offset" : "Offset l", unit.name), first.x, last.x},
              {fmt::format("{} ({})", is_upright(labels) ? "North offset" : "Offset m", unit.name), first.y, last.y},
              std::move(raster)};
  if (beam.major > 0) add_beam(panel, beam, field.dm * unit.per_base, field.dm, beam_colour);
  return panel;
}

/// Converts a panel's values to a unit that suits their peak, and fits its colour bar to them.
Panel in_flux_units(Panel panel, drawing::Scale (*fit)(std::string, std::span<const double>),
                    drawing::Palette palette) {
  Raster& raster = *panel.raster;
  const double peak = std::abs(std::ranges::max(raster.values, {}, [](double value) { return std::abs(value); }));
  const Unit unit = unit_for(peak > 0 ? peak : 1, 0.5, {{"Jy", 1}, {"mJy", 1e3}, {"μJy", 1e6}});
  for (double& value : raster.values) value *= unit.per_base;
  raster.palette = palette;
  raster.bar = fit(fmt::format("Brightness ({}/beam)", unit.name), raster.values);
  return panel;
}

drawing::Figure titled_figure(const ImageLabels& labels) {
  const double hz = (labels.low_hz + labels.high_hz) / 2;
  const Unit unit = unit_for(hz, 1, {{"GHz", 1e-9}, {"MHz", 1e-6}});
  drawing::Figure figure{
      fmt::format("{}{}Stokes {} at {:.5g} {}", labels.object, labels.object.empty() ? "" : ", ",
                  std::string_view("IQUV").at(labels.stokes - 1), hz * unit.per_base, unit.name),
      fmt::format("Offsets from RA {:.6f}°, Dec {}° ({})", std::fmod(std::fmod(labels.centre.ra_deg, 360) + 360, 360),
                  with_sign(labels.centre.dec_deg, 6), labels.centre.frame == Frame::icrs ? "ICRS" : "J2000")};
  figure.aspect = static_cast<double>(labels.field.nx) / static_cast<double>(labels.field.ny);
  if (!is_upright(labels))
    figure.subtitle += fmt::format("; m points to position angle {}°", with_sign(labels.centre.up_deg, 2));
  return figure;
}

}  // namespace

drawing::Figure radio_figure(const ShownImages& images, const Beam& beam) {
  using drawing::Palette;
  constexpr Index whole = radio::max_side;
  const std::array all{images.dirty, images.restored, images.residual, images.psf};
  drawing::Figure figure =
      titled_figure((*std::ranges::find_if(all, [](const RadioImage* image) { return image != nullptr; }))->labels());
  const auto add_sky = [&](const char* title, const RadioImage* image) {
    if (image == nullptr) return;
    figure.panels.push_back(
        in_flux_units(panel_of(title, *image, whole, beam), drawing::noise_to_peak_scale, Palette::heat));
  };
  add_sky("Dirty image", images.dirty);
  if (images.psf != nullptr) {
    constexpr double beams_across_psf = 24;
    const auto side = static_cast<Index>(std::clamp(beams_across_psf * beam.major, 64.0, 1e9));
    Raster& response = *figure.panels.emplace_back(panel_of("Point spread function", *images.psf, side, beam)).raster;
    response.bar = {"Response (peak = 1)", std::min(0.0, std::ranges::min(response.values)), 1, drawing::Stretch::asinh,
                    0.05};
  }
  add_sky("Restored image", images.restored);
  if (images.residual == nullptr) return figure;
  figure.panels.push_back(in_flux_units(panel_of("Residual", *images.residual, whole, beam, drawing::black),
                                        drawing::symmetric_scale, Palette::diverging));
  return figure;
}

}  // namespace startile::formats
