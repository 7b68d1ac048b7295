// Positions in catalogues, and how they become a model's arcsec.
#pragma once

#include <startile/apps/formats/text.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::formats {

/// What a catalogue's two coordinates mean.
struct Frame {
  bool in_degrees = false;
  std::optional<lens::SkyPosition> origin = {};  ///< For arcsec from a point other than the model's reference.

  [[nodiscard]] lens::Offset to_model(const lens::Model& model, const Place& place, double x, double y) const;
};

/// Reads a `#REFERENCE` line. Returns nothing for any other comment.
std::optional<Frame> frame_in_comment(std::string_view comment, const Place& place);

/// Reads `3 RA DEC` in degrees, or `1 hh:mm:ss dd:mm:ss`. `key` names the line in a refusal.
lens::SkyPosition reference_point(const Place& place, std::string_view key, const Words& words);

/// Returns how many degrees the two numbers lie from `reference` if they are read as RA and Dec.
double degrees_from(const lens::SkyPosition& reference, double ra, double dec);

/// Numbers that are this many degrees from a reference, if read as RA and Dec, were not meant as arcsec.
inline constexpr double mistaken_within_deg = 0.1;

/// Whether two numbers that were given as arcsec are really RA and Dec beside the model's reference. Numbers under 1
/// never are, since simulations put their reference at 0, 0.
bool is_ra_and_dec(const lens::Model& model, double x, double y);

/// Whether a position is over a degree from the reference. No cluster is that large, so a position that was converted
/// to this one was not in the units that were assumed.
bool is_far(const lens::Offset& offset);
/// Refuses a position that no model reaches.
void check_offset(const Place& place, const lens::Offset& offset);
/// Returns a position with RA from 0 to 360. The model must have a reference.
lens::SkyPosition on_sky(const lens::Model& model, const lens::Offset& offset);

}  // namespace startile::formats
