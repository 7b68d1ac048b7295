#include <fmt/format.h>

#include <cmath>
#include <startile/apps/sar/formats/stack/picture.hpp>
#include <startile/apps/sar/formats/utc.hpp>

namespace startile::formats {

namespace {

constexpr Index most_coherence_maps = 6;

/// Returns a raster of at most `most` cells on a side. A cell is the coherence of 8 by 16 pixels at its middle.
drawing::Raster sampled_coherence(const sar::Raster& reference, const sar::Raster& other, Index most) {
  const Shape look{std::min<Index>(16, reference.samples), std::min<Index>(8, reference.lines)};
  drawing::Raster raster{std::min(most, reference.samples / look.nx),
                         std::min(most, reference.lines / look.ny),
                         {},
                         {-0.5, -0.5},
                         {static_cast<double>(reference.samples) - 0.5, static_cast<double>(reference.lines) - 0.5},
                         drawing::Palette::blue_to_yellow,
                         {"Coherence", 0, 1}};
  std::vector<std::complex<float>> first(look.ny * reference.samples);
  std::vector<std::complex<float>> second(first.size());
  for (Index y = 0; y < raster.ny; ++y) {
    const Box lines{0, ((2 * y + 1) * reference.lines / raster.ny - look.ny) / 2, reference.samples, look.ny};
    reference.read(lines, first.data());
    other.read(lines, second.data());
    for (Index x = 0; x < raster.nx; ++x) {
      const Index start = ((2 * x + 1) * reference.samples / raster.nx - look.nx) / 2;
      std::complex<double> sum;
      std::array<double, 2> powers{};
      for (Index n = 0; n < look.size(); ++n) {
        const Index at = n / look.nx * reference.samples + start + n % look.nx;
        const std::complex<double> a = first[at];
        const std::complex<double> b = second[at];
        if (b == 0.0) continue;
        sum += a * std::conj(b);
        powers = {powers[0] + std::norm(a), powers[1] + std::norm(b)};
      }
      raster.values.push_back(std::abs(sum) / std::sqrt(powers[0] * powers[1]));
    }
  }
  return raster;
}

double mean_of_finite(const std::vector<double>& values) {
  double sum = 0;
  double count = 0;
  for (const double value : values) {
    sum += std::isfinite(value) ? value : 0;
    count += std::isfinite(value) ? 1 : 0;
  }
  return sum / count;
}

/// Returns a panel with a marker for each date, on axes that hold 0 too.
drawing::Panel by_date(std::string title, std::string label, const std::vector<drawing::Point>& points) {
  drawing::Panel panel{std::move(title), {"Days from the reference", 0, 0}, {std::move(label), 0, 0}};
  for (const auto& [scale, member] :
       {std::pair(&panel.x, &drawing::Point::x), std::pair(&panel.y, &drawing::Point::y)}) {
    for (const drawing::Point& point : points) {
      scale->from = std::fmin(scale->from, point.*member);
      scale->to = std::fmax(scale->to, point.*member);
    }
    const double margin = 0.08 * (scale->to - scale->from);
    *scale = {scale->label, scale->from - margin, scale->to + margin};
  }
  panel.markers = {{"Secondary", {31, 119, 180}, drawing::Symbol::circle, points}};
  return panel;
}

}  // namespace

drawing::Figure stack_figure(const StackFolder& folder) {
  const StackFolder::Json& summary = folder.summary();
  const std::string first = summary["reference"];
  const sar::Raster reference = folder.image_of(first);
  const auto day_of = [](const std::string& name) {
    return to_utc(fmt::format("{:.4} {:.2} {:.2} 0 0 0", name, name.substr(std::min<std::size_t>(4, name.size())),
                              name.substr(std::min<std::size_t>(6, name.size()))),
                  "a date's name", {"coregister.json"})
        .day;
  };
  std::vector<drawing::Panel> maps;
  std::array<std::vector<drawing::Point>, 3> series;
  for (const auto& [name, date] : summary["dates"].items()) {
    const sar::Raster image = folder.image_of(name);
    if (name == first || !image.read) continue;
    const bool is_drawn = std::ssize(maps) < most_coherence_maps;
    drawing::Raster raster = sampled_coherence(reference, image, is_drawn ? 256 : 32);
    const auto days = static_cast<double>(day_of(name) - day_of(first));
    series[0].push_back({days, mean_of_finite(raster.values)});
    // A shift of 0 was not measured.
    if (date["azimuth_shift"] != 0) series[1].push_back({days, date["azimuth_shift"]});
    if (date["range_shift"] != 0) series[2].push_back({days, date["range_shift"]});
    const drawing::Point last = raster.last_corner;
    if (is_drawn)
      maps.push_back({name, {"Range (sample)", -0.5, last.x}, {"Azimuth (line)", last.y, -0.5}, std::move(raster)});
  }
  drawing::Figure figure{
      "Stack on the grid of " + first,
      "Coherence with the reference, over 8 × 16 pixels (lines × samples)",
      1.2,
      {by_date("Mean coherence", "Coherence", series[0]), by_date("Azimuth shift", "Shift (lines)", series[1]),
       by_date("Range shift", "Shift (samples)", series[2])}};
  figure.panels[0].y = {"Coherence", 0, 1};
  figure.panels.insert(figure.panels.end(), maps.begin(), maps.end());
  return figure;
}

}  // namespace startile::formats
