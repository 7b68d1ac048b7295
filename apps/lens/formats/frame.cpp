#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/formats/blanks.hpp>
#include <startile/apps/lens/formats/frame.hpp>

namespace startile::formats {

namespace {

/// The sign is read from the text, because -00:30:45 has none in its first number.
double sexagesimal(const Place& place, std::string_view key, std::string_view word) {
  const Words parts = split_fields(word, ':');
  if (parts.size() != 3) place.refuse(fmt::format("{} 1 needs hh:mm:ss and dd:mm:ss", key));
  const auto part = [&](std::size_t i) { return place.number(parts[i], fmt::format("a part of {}", key)); };
  if (std::min(part(1), part(2)) < 0 || std::max(part(1), part(2)) > 60)
    place.refuse(fmt::format("{} has minutes or seconds outside 0 to 60", key));
  return (parts[0].starts_with('-') ? -1 : 1) * (std::abs(part(0)) + part(1) / 60 + part(2) / 3600);
}

lens::Offset offset_in(const lens::Model& model, const Place& place, const lens::SkyPosition& position) {
  if (!model.reference) place.refuse("a position in degrees needs a `reference` in the model's runmode");
  return lens::offset_of(position, *model.reference);
}

}  // namespace

lens::Offset Frame::to_model(const lens::Model& model, const Place& place, double x, double y) const {
  if (in_degrees) {
    if (std::abs(y) > 90 || std::abs(x) > 720)
      place.refuse(fmt::format("RA {} and Dec {} are not a position in degrees", x, y));
    return offset_in(model, place, {x, y});
  }
  if (!origin) return {x, y};
  // Going through degrees would round the position for nothing.
  if (model.reference && model.reference->ra_deg == origin->ra_deg && model.reference->dec_deg == origin->dec_deg) {
    return {x, y};
  }
  return offset_in(model, place, lens::position_of({x, y}, *origin));
}

std::optional<Frame> frame_in_comment(std::string_view comment, const Place& place) {
  constexpr std::string_view keyword = "reference";
  if (lower_case(without_blanks(comment.substr(1)).substr(0, keyword.size())) != keyword) return std::nullopt;
  // A spreadsheet parts the words as it does its cells, and may give the numbers decimal commas.
  std::string text(comment.substr(1));
  const bool has_decimal_commas = text.find_first_of(";\t") != std::string::npos;
  for (char& c : text) c = c == ',' && has_decimal_commas ? '.' : c == ',' || c == ';' || c == '"' ? ' ' : c;
  Words words = split_words(std::string_view(text).substr(0, text.find('#')));
  const std::string_view first = words[0];
  if (first.size() > keyword.size() + (first.ends_with(':') ? 1 : 0)) return std::nullopt;
  words.erase(words.begin());
  const std::optional<double> kind = words.empty() ? std::nullopt : to_number(words[0]);
  if (!comment.starts_with("#REFERENCE") && !(kind && (words.size() == 1 || words.size() == 3))) return std::nullopt;
  if (kind == 0) return Frame{true};
  words.resize(std::min<std::size_t>(words.size(), 3));
  return Frame{false, reference_point(place, "`#REFERENCE`", words)};
}

lens::SkyPosition reference_point(const Place& place, std::string_view key, const Words& words) {
  const std::optional<double> kind = words.size() == 3 ? to_number(words[0]) : std::nullopt;
  if (kind != 1 && kind != 3)
    place.refuse(fmt::format("{} must be 0, or 3 RA DEC in degrees, or 1 hh:mm:ss dd:mm:ss", key));
  const lens::SkyPosition position =
      kind == 3 ? lens::SkyPosition{place.number(words[1], key), place.number(words[2], key)}
                : lens::SkyPosition{15 * sexagesimal(place, key, words[1]), sexagesimal(place, key, words[2])};
  if (std::abs(position.ra_deg) > 360 || std::abs(position.dec_deg) >= 90)
    place.refuse(fmt::format("{} must have an RA within 360 degrees, and a declination between -90 and 90", key));
  return position;
}

double degrees_from(const lens::SkyPosition& reference, double ra, double dec) {
  if (std::abs(ra) > 361) return HUGE_VAL;
  const lens::Offset offset = lens::offset_of({ra, dec}, reference);
  return std::hypot(offset.x_arcsec, offset.y_arcsec) / 3600;
}

bool is_ra_and_dec(const lens::Model& model, double x, double y) {
  return model.reference && std::hypot(x, y) >= 1 && degrees_from(*model.reference, x, y) <= mistaken_within_deg;
}

bool is_far(const lens::Offset& offset) {
  return offset.x_arcsec * offset.x_arcsec + offset.y_arcsec * offset.y_arcsec > 3600.0 * 3600.0;
}

void check_offset(const Place& place, const lens::Offset& offset) {
  if (std::max(std::abs(offset.x_arcsec), std::abs(offset.y_arcsec)) > lens::max_angle_arcsec)
    place.refuse(fmt::format("the position is beyond {:g} arcsec", lens::max_angle_arcsec));
}

lens::SkyPosition on_sky(const lens::Model& model, const lens::Offset& offset) {
  lens::SkyPosition position = lens::position_of(offset, model.reference.value());
  position.ra_deg -= 360 * std::floor(position.ra_deg / 360);
  return position;
}

}  // namespace startile::formats
