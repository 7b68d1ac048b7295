// Where a model or a mask lies relative to a recording: on the sky, and in frequency.
#pragma once

#include <span>
#include <startile/apps/radio/formats/model.hpp>

namespace startile::formats {

/// Two centres are the same place if they are within this part of a pixel.
inline constexpr double centre_tolerance_pixels = 1e-3;

/// The l, m and n axes at an image's reference point, each given by its parts along the u, v and w axes of a
/// recording. The image must have coordinates.
std::array<UnitVector, 3> axes_in_field(const SkyImage& image, const PhaseCentre& centre);

/// The band that holds a frequency, or else the nearest one if the frequency is within its width of its edge. A band
/// that states no width is as wide as its distance from the next.
std::optional<Index> band_for(std::span<const FrequencyBand> bands, double hz);

/// Whether the Doppler shift between two frames of frequency could be a tenth of this band's width.
bool resolves_doppler_shifts(const FrequencyBand& band);
/// Refuses an image whose narrow bands are in another frame of frequency than the data.
void check_spectral_frame(const SkyImage& image, const std::set<std::string>& frames_of_data);

}  // namespace startile::formats
