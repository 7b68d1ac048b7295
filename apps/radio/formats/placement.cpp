#include <fmt/format.h>

#include <startile/apps/radio/formats/placement.hpp>

namespace startile::formats {

std::array<UnitVector, 3> axes_in_field(const SkyImage& image, const PhaseCentre& centre) {
  const SkyCoordinates& coordinates = *image.coordinates;
  const Direction& stated = coordinates.reference;
  Direction own = stated;
  Direction field = centre;
  const double tolerance = centre_tolerance_pixels * std::hypot(coordinates.along_y[0], coordinates.along_y[1]);
  const auto is_centred = [&](const Direction& direction) { return separation(direction, field) <= tolerance; };
  // Radio programs commonly label ICRS positions as J2000, so equal numbers in those two frames are the same place.
  // The exception is an image whose writer converted the phase centre from one to the other, as WSClean does.
  if (!stated.is_j2000_or_icrs() || (stated.frame != field.frame && !is_centred(stated))) {
    own = to_j2000(image.name, stated, centre.mjd);
    field = to_j2000(image.name, field, centre.mjd);
    if (stated.is_j2000_or_icrs() && !is_centred(own)) {
      own = stated;
      field = centre;
    }
  }
  if (stated.frame == Frame::fk4 && !is_centred(own)) {
    // FK4 drifts by up to half an arcsecond a century, and the image's writer may have converted with no date.
    if (const Direction undated = to_j2000(image.name, stated, 0); is_centred(undated)) own = undated;
  }
  const bool shares_north =
      stated.frame == Frame::fk4 ? centre.was_fk4 : coordinates.follows_uvw && stated.is_j2000_or_icrs();
  if (shares_north && is_centred(own)) own.up_deg = field.up_deg + stated.up_deg;

  const std::array<UnitVector, 3> uvw = axes_at(field);
  std::array<UnitVector, 3> axes = axes_at(own);
  for (UnitVector& axis : axes) axis = {dot(axis, uvw[0]), dot(axis, uvw[1]), dot(axis, uvw[2])};
  return axes;
}

std::optional<Index> band_for(std::span<const FrequencyBand> bands, double hz) {
  const auto width_of = [&](const FrequencyBand& band) {
    if (band.width_hz > 0) return band.width_hz;
    double spacing = HUGE_VAL;
    for (const FrequencyBand& other : bands) {
      if (&other != &band) spacing = std::min(spacing, std::abs(other.middle_hz - band.middle_hz));
    }
    return spacing;
  };
  const auto distances = [&](const FrequencyBand& band) {
    const double from_middle = std::abs(hz - band.middle_hz);
    return std::pair(std::max(0.0, from_middle - width_of(band) / 2), from_middle);
  };
  const auto nearest = std::ranges::min_element(bands, {}, distances);
  if (distances(*nearest).first > width_of(*nearest)) return {};
  return nearest - bands.begin();
}

bool resolves_doppler_shifts(const FrequencyBand& band) {
  constexpr double earths_speed = 1e-4;  // As a part of the speed of light.
  return band.width_hz > 0 && earths_speed * band.middle_hz > 0.1 * band.width_hz;
}

void check_spectral_frame(const SkyImage& image, const std::set<std::string>& frames_of_data) {
  // WSClean writes TOPOCENT whatever the data's frame is, so that label says nothing.
  const std::string& own = image.spectral_frame;
  if (own.empty() || own == "TOPOCENT" || std::ranges::none_of(image.bands, resolves_doppler_shifts)) return;
  for (const std::string& frame : frames_of_data) {
    if (frame.empty() || frame == own) continue;
    image.refuse(
        fmt::format("its narrow channels are in the frame {}, and the data's are in {}: regrid one to the "
                    "other's frame",
                    own, frame));
  }
}

}  // namespace startile::formats
