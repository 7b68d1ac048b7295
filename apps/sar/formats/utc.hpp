// Times as radar products write them.
#pragma once

#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// A double that counted from 1970 would be too coarse for a radar's lines.
struct Utc {
  Index day = 0;  ///< Since 1 January 1970.
  double seconds = 0;

  /// Returns the seconds from the start of another day.
  [[nodiscard]] double since(Index other_day) const { return 86400 * static_cast<double>(day - other_day) + seconds; }
};

/// Takes 2020-06-04 02:23:12.933265, with a blank or a T, with or without the fraction and a Z. `what` names it in a
/// refusal.
Utc to_utc(std::string text, std::string_view what, const Place& place);
/// Returns the day as 20200604.
std::string compact_date(const Utc& time);
/// Returns the time as 2020-06-04T02:23:12.933265000.
std::string iso_time(const Utc& time);

}  // namespace startile::formats
