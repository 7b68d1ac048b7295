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

/// Returns the `side` × `side` pixels from column and row `first` on, with no corners or colour bar yet. Each cell is
/// the strongest of the `shrink` × `shrink` pixels that it covers, so that no source is lost.
Raster strongest_pixels(const RadioImage& image, Index first, Index side, Index shrink) {
  const Index cells = ceil_div(side, shrink);
  Raster raster{cells, cells, std::vector<double>(cells * cells), {}, {}};
  for (Index y = 0; y < side; ++y) {
    const std::vector<double> row = image.read_row(first + y);
    double* cell = &raster.values[y / shrink * cells];
    for (Index start = first; start < first + side; start += shrink, ++cell) {
      for (Index x = start; x < std::min(start + shrink, first + side); ++x) {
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
  const double field = panel.y.to - panel.y.from;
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

/// Returns a panel of the `side` × `side` pixels around the phase centre, whose colour bar is still to be set.
Panel panel_of(const char* title, const RadioImage& image, Index side, const Beam& beam,
               const drawing::Colour& beam_colour = drawing::white) {
  const ImageLabels& labels = image.labels();
  const radio::Field& field = labels.field;
  const Index half = side / 2;

  // Pixels are even in the direction cosines, which stand for angles only near the phase centre.
  const double reach = static_cast<double>(side) / 2 * field.dm;
  const Unit unit = reach > 0.1 ? Unit{"direction cosine", 1} : angle_unit(reach);
  const auto corner = [&](Index pixel) {
    const double from_centre = static_cast<double>(pixel - half) - 0.5;
    return drawing::Point{from_centre * field.dl * unit.per_base, from_centre * field.dm * unit.per_base};
  };
  const Index shrink = ceil_div(side, drawing::panel_pixels(2));
  Raster raster = strongest_pixels(image, field.nx / 2 - half, side, shrink);
  raster.first_corner = corner(0);
  raster.last_corner = corner(raster.nx * shrink);

  Panel panel{
      title,
      {fmt::format("{} ({})", is_upright(labels) ? "East offset" : "Offset l", unit.name), corner(0).x, corner(side).x},
      {fmt::format("{} ({})", is_upright(labels) ? "North offset" : "Offset m", unit.name), corner(0).y,
       corner(side).y},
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
  if (!is_upright(labels))
    figure.subtitle += fmt::format("; m points to position angle {}°", with_sign(labels.centre.up_deg, 2));
  return figure;
}

}  // namespace

drawing::Figure radio_figure(const RadioImage& dirty, const RadioImage& psf, const RadioImage* restored,
                             const RadioImage* residual, const Beam& beam) {
  using drawing::Palette;
  const Index whole = dirty.labels().field.nx;
  drawing::Figure figure = titled_figure(dirty.labels());
  figure.panels.push_back(
      in_flux_units(panel_of("Dirty image", dirty, whole, beam), drawing::noise_to_peak_scale, Palette::heat));

  constexpr double beams_across_psf = 24;
  const auto psf_side = std::min(whole, static_cast<Index>(std::clamp(beams_across_psf * beam.major, 64.0, 1e9)));
  Raster& response = *figure.panels.emplace_back(panel_of("Point spread function", psf, psf_side, beam)).raster;
  response.bar = {"Response (peak = 1)", std::min(0.0, std::ranges::min(response.values)), 1, drawing::Stretch::asinh,
                  0.05};
  if (restored == nullptr) return figure;
  figure.panels.push_back(
      in_flux_units(panel_of("Restored image", *restored, whole, beam), drawing::noise_to_peak_scale, Palette::heat));
  figure.panels.push_back(in_flux_units(panel_of("Residual", *residual, whole, beam, drawing::black),
                                        drawing::symmetric_scale, Palette::diverging));
  return figure;
}

}  // namespace startile::formats
