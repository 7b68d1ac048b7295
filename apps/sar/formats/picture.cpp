#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/formats/drawing/colour_scales.hpp>
#include <startile/apps/sar/formats/picture.hpp>

namespace startile::formats {

using drawing::Palette;
using drawing::Panel;
using drawing::Raster;
using WideComplex = std::complex<double>;

namespace {

/// The pixels that one cell of a raster averages along an axis: at most `most`, from the middle of the cell.
struct Window {
  Window(Index cell, Index cells, Index pixels, Index most)
      : count(std::clamp<Index>(pixels / cells, 1, most)), first(((2 * cell + 1) * pixels / cells + 1 - count) / 2) {}

  Index count;
  Index first;
};

/// Returns a raster of at most `most` cells, with no corners or colour bar yet. A cell is `shown(mean of seen(pixel))`
/// over its pixels that have data, or NaN if none has. Only a few lines are read for each row of cells.
template <class T>
Raster averaged(const FlatOutput<T>& image, const Shape& most, WideComplex (*seen)(WideComplex),
                double (*shown)(WideComplex)) {
  constexpr Index most_lines = 4;
  constexpr Index most_samples = 16;
  const Shape& shape = image.shape();
  Raster raster{std::min(most.nx, shape.nx), std::min(most.ny, shape.ny), {}, {}, {}};
  for (Index y = 0; y < raster.ny; ++y) {
    const Window down(y, raster.ny, shape.ny, most_lines);
    const std::vector<T> lines = image.read_lines(down.first, down.count);
    for (Index x = 0; x < raster.nx; ++x) {
      const Window across(x, raster.nx, shape.nx, most_samples);
      WideComplex sum = 0;
      double count = 0;
      for (Index line = 0; line < down.count; ++line) {
        for (const T& stored : std::span(lines).subspan(line * shape.nx + across.first, across.count)) {
          const WideComplex pixel(stored);
          if (pixel == 0.0 || !std::isfinite(pixel.real() + pixel.imag())) continue;
          sum += seen(pixel);
          ++count;
        }
      }
      raster.values.push_back(count > 0 ? shown(sum / count) : NAN);
    }
  }
  return raster;
}

/// Where the pixels of an image without looks lie on a panel's axes.
class Geometry {
 public:
  explicit Geometry(const std::optional<MapGrid>& map) : is_map_(map.has_value()), grid_(map.value_or(MapGrid{})) {
    const auto code = static_cast<int>(std::clamp(grid_.epsg, 0.0, 1e6));
    const bool is_utm = (code / 100 == 326 || code / 100 == 327) && code % 100 >= 1 && code % 100 <= 60;
    const bool is_polar_stereographic = code == 3031 || code == 3413;
    if (!is_map_) {
      labels_ = {"Range (sample)", "Azimuth (line)"};
    } else if (code == 4326) {
      labels_ = {"Longitude (deg)", "Latitude (deg)"};
    } else if (is_utm || is_polar_stereographic) {
      labels_ = {"Easting (km)", "Northing (km)"};
      grid_ = {grid_.x / 1000, grid_.y / 1000, grid_.x_step / 1000, grid_.y_step / 1000};
    }
  }

  /// Returns the panel of a raster that covers an image of this shape, after these looks.
  [[nodiscard]] Panel panel(const char* title, Raster raster, const Shape& shape, const sar::Looks& looks) const {
    const drawing::Point first = raster.first_corner = corner(0, 0);
    const drawing::Point last = raster.last_corner = corner(shape.nx * looks.samples, shape.ny * looks.lines);
    Panel panel{title, {labels_[0], first.x, last.x}, {labels_[1], last.y, first.y}, std::move(raster)};
    for (drawing::Scale* axis : {&panel.x, &panel.y}) {
      axis->has_whole_ticks = !is_map_;
      if (is_map_ && axis->from > axis->to) std::swap(axis->from, axis->to);
    }
    return panel;
  }

  /// Returns a panel's width over its height: the true ratio on a map, and else one that suits any strip of data.
  [[nodiscard]] double aspect(const Shape& shape, const sar::Looks& looks) const {
    const double in_pixels = static_cast<double>(shape.nx) / static_cast<double>(shape.ny);
    if (!is_map_) return std::clamp(in_pixels, 0.5, 2.0);
    return in_pixels * std::abs(grid_.x_step * static_cast<double>(looks.samples)) /
           std::abs(grid_.y_step * static_cast<double>(looks.lines));
  }

 private:
  [[nodiscard]] drawing::Point corner(Index sample, Index line) const {
    return {grid_.x + (static_cast<double>(sample) - 0.5) * grid_.x_step,
            grid_.y + (static_cast<double>(line) - 0.5) * grid_.y_step};
  }

  bool is_map_;
  MapGrid grid_;
  std::array<const char*, 2> labels_{"x (unit of the map)", "y (unit of the map)"};
};

WideComplex unchanged(WideComplex value) { return value; }

Raster amplitude_of(const SarImages& images, const Shape& cells) {
  // The magnitude of an interferogram is the product of two amplitudes, and so a power already.
  const auto power_of_slc = [](WideComplex z) { return WideComplex(std::norm(z)); };
  const auto power_of_fringes = [](WideComplex z) { return WideComplex(std::sqrt(std::norm(z))); };
  Raster raster =
      averaged(images.slc ? *images.slc : *images.fringes, cells, images.slc ? +power_of_slc : +power_of_fringes,
               [](WideComplex power) { return 10 * std::log10(power.real()); });
  raster.palette = Palette::grey;
  constexpr double outliers = 0.01;  // In decibels, speckle has a long tail of dark pixels.
  raster.bar = drawing::linear_scale("Amplitude (dB)", raster.values, outliers);
  return raster;
}

Raster phase_of(const ComplexOutput& fringes, const Shape& cells) {
  using std::numbers::pi;
  Raster raster = averaged(fringes, cells, unchanged, [](WideComplex mean) { return std::arg(mean); });
  raster.palette = Palette::cyclic;
  raster.bar = {.label = "Phase (rad)",
                .from = -pi,
                .to = pi,
                .ticks = {{-pi, "−π"}, {-pi / 2, "−π/2"}, {0, "0"}, {pi / 2, "π/2"}, {pi, "π"}}};
  return raster;
}

Raster coherence_of(const FlatOutput<float>& coherence, const Shape& cells) {
  Raster raster = averaged(coherence, cells, unchanged, [](WideComplex mean) { return mean.real(); });
  raster.palette = Palette::blue_to_yellow;
  raster.bar = {"Coherence", 0, 1};
  return raster;
}

}  // namespace

drawing::Figure sar_figure(const SarImages& images, const sar::Looks& looks, const std::optional<MapGrid>& map,
                           std::string title) {
  const Geometry geometry(map);
  const Shape& shape = (images.fringes ? *images.fringes : *images.slc).shape();
  drawing::Figure figure{std::move(title), "", geometry.aspect(shape, looks)};
  if (images.fringes) figure.subtitle = fmt::format("Looks: {} × {} (lines × samples)", looks.lines, looks.samples);
  if (map && map->epsg > 0) figure.subtitle += fmt::format("; EPSG:{}", map->epsg);
  const auto side = [&](double relative_length) {
    const auto longer = static_cast<double>(drawing::panel_pixels(images.fringes ? 2 : 1));
    return Index{std::llround(longer * std::clamp(relative_length, 1 / drawing::most_aspect, 1.0))};
  };
  const Shape cells{side(figure.aspect), side(1 / figure.aspect)};

  figure.panels.push_back(geometry.panel("Amplitude", amplitude_of(images, cells),
                                         images.slc ? images.slc->shape() : shape, images.slc ? sar::Looks{} : looks));
  if (images.fringes)
    figure.panels.push_back(geometry.panel("Interferogram", phase_of(*images.fringes, cells), shape, looks));
  if (images.coherence)
    figure.panels.push_back(geometry.panel("Coherence", coherence_of(*images.coherence, cells), shape, looks));
  return figure;
}

}  // namespace startile::formats
