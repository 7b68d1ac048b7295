#include <fmt/format.h>

#include <numbers>
#include <optional>
#include <startile/apps/radio/formats/source_list.hpp>

namespace startile::formats {

namespace {

constexpr double arcsec_per_radian = 180 * 3600 / std::numbers::pi;

/// Writes sky positions in hours and degrees, with enough decimals for a thousandth of a pixel.
class PositionText {
 public:
  PositionText(const radio::Field& field, const Direction& centre) : field_(field), axes_(axes_at(centre)) {
    // Half a unit of the last decimal is under half of that thousandth. A second of time is 15 arcseconds.
    const double step = 1e-3 * std::min(std::abs(field.dl), std::abs(field.dm)) * arcsec_per_radian;
    const auto decimals_for = [](double unit) {
      return std::clamp(static_cast<int>(std::ceil(-std::log10(unit))), 3, 12);
    };
    ra_decimals_ = decimals_for(step / 15);
    dec_decimals_ = decimals_for(step);
  }

  /// Returns "RA,Dec", or nothing for a pixel beyond the horizon.
  [[nodiscard]] std::optional<std::string> of(Index pixel) const {
    const Index x = pixel % field_.nx - field_.nx / 2;
    const Index y = pixel / field_.nx - field_.ny / 2;
    const double l = field_.l0 + static_cast<double>(x) * field_.dl;
    const double m = field_.m0 + static_cast<double>(y) * field_.dm;
    if (l * l + m * m >= 1) return std::nullopt;
    const double n = std::sqrt(1 - l * l - m * m);
    UnitVector way{};
    for (std::size_t k = 0; k < 3; ++k) way[k] = l * axes_[0][k] + m * axes_[1][k] + n * axes_[2][k];
    const double ra = std::atan2(way[1], way[0]) * arcsec_per_radian / 15;
    const double dec = std::atan2(way[2], std::hypot(way[0], way[1])) * arcsec_per_radian;
    const Index ra_ticks = wrap(std::llround(ra * power_of_ten(ra_decimals_)), 86400 * ticks_per_second(ra_decimals_));
    const Index dec_ticks = std::llround(dec * power_of_ten(dec_decimals_));
    return fmt::format("{},{}{}", sexagesimal(ra_ticks, ra_decimals_, ':'), dec_ticks < 0 ? "-" : "",
                       sexagesimal(std::abs(dec_ticks), dec_decimals_, '.'));
  }

 private:
  static double power_of_ten(int decimals) { return std::pow(10.0, decimals); }
  static Index ticks_per_second(int decimals) { return std::llround(power_of_ten(decimals)); }

  /// `ticks` counts units of the last decimal, so rounding has already carried into the minutes.
  static std::string sexagesimal(Index ticks, int decimals, char separator) {
    const Index seconds = ticks / ticks_per_second(decimals);
    return fmt::format("{:02}{}{:02}{}{:02}.{:0{}}", seconds / 3600, separator, seconds / 60 % 60, separator,
                       seconds % 60, ticks % ticks_per_second(decimals), decimals);
  }

  radio::Field field_;
  std::array<UnitVector, 3> axes_;
  int ra_decimals_;
  int dec_decimals_;
};

/// Returns a number in full and with a decimal point, which tells a reader that guesses types that it is a real.
std::string real_text(double value) { return fmt::format("{:#}", value); }

void check(const radio::SpectralModel& model) {
  const auto same_places = [](const radio::ScaleLayer& a, const radio::ScaleLayer& b) {
    return a.scale == b.scale &&
           std::ranges::equal(a.components, b.components, {}, &radio::Component::pixel, &radio::Component::pixel);
  };
  for (const radio::SkyModel& term : model.terms) {
    if (!std::ranges::equal(term.layers, model.terms[0].layers, same_places))
      throw InputError("the terms of a source list's model must have components of the same scales in the same pixels");
    for (const radio::ScaleLayer& layer : term.layers) {
      if (layer.scale > 0 && !layer.components.empty() && term.shape != radio::ScaleShape::gaussian)
        throw InputError("a source list can hold only points and Gaussians, not tapered quadratics");
    }
  }
}

}  // namespace

void write_source_list(const radio::SpectralModel& model, const radio::Field& field, const Direction& centre,
                       const std::function<void(std::string_view)>& write) {
  check(model);
  const std::string frequency = real_text(model.reference_hz);
  std::string text = fmt::format(
      "Format = Name, Type, Ra, Dec, I, SpectralIndex, LogarithmicSI, ReferenceFrequency='{}', MajorAxis, MinorAxis, "
      "Orientation\n",
      frequency);
  const auto end = std::back_inserter(text);
  const PositionText positions(field, centre);
  for (std::size_t s = 0; !model.terms.empty() && s < model.terms[0].layers.size(); ++s) {
    const radio::ScaleLayer& layer = model.terms[0].layers[s];
    const double pixels = radio::full_width_in_sigmas * radio::gaussian_sigma(layer.scale);
    const double width = pixels * std::sqrt(std::abs(field.dl * field.dm)) * arcsec_per_radian;
    const std::string axes = layer.scale > 0 ? fmt::format("{0},{0},0", real_text(width)) : ",,";
    Index count = 0;
    for (std::size_t c = 0; c < layer.components.size(); ++c) {
      const std::optional<std::string> position = positions.of(layer.components[c].pixel);
      if (!position) continue;
      fmt::format_to(end, "s{}c{},{},{},{},[", s, count++, layer.scale > 0 ? "GAUSSIAN" : "POINT", *position,
                     layer.components[c].flux);
      for (std::size_t t = 1; t < model.terms.size(); ++t)
        fmt::format_to(end, "{}{}", t > 1 ? "," : "", model.terms[t].layers[s].components[c].flux);
      fmt::format_to(end, "],false,{},{}\n", frequency, axes);
      if (text.size() < 1 << 16) continue;
      write(text);
      text.clear();
    }
  }
  write(text);
}

}  // namespace startile::formats
