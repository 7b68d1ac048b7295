#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <startile/apps/sar/formats/utc.hpp>

namespace startile::formats {

Utc to_utc(std::string text, std::string_view what, const Place& place) {
  std::ranges::replace_if(
      text, [](char c) { return c == '-' || c == ':' || c == 'T' || c == 'Z'; }, ' ');
  std::vector<double> parts;
  for (const std::string_view word : split_words(text)) parts.push_back(to_number(word).value_or(HUGE_VAL));
  const auto whole = [&](int n) { return static_cast<int>(parts[n]); };
  if (parts.size() == 6 && parts[0] <= 9999 && *std::max_element(parts.begin() + 1, parts.end()) < 61) {
    const std::chrono::year_month_day date = std::chrono::year(whole(0)) / whole(1) / whole(2);
    if (date.ok())
      return {std::chrono::sys_days(date).time_since_epoch().count(), 3600 * parts[3] + 60 * parts[4] + parts[5]};
  }
  place.refuse(fmt::format("{} is not a time like 2020-06-04 02:23:12.933265", what));
}

std::string iso_time(const Utc& time) {
  using namespace std::chrono;
  const nanoseconds since_day(std::llround(time.seconds * 1e9));
  const days later = floor<days>(since_day);
  const year_month_day date(sys_days(days(time.day) + later));
  const hh_mm_ss clock(since_day - later);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}.{:09}", int{date.year()}, unsigned{date.month()},
                     unsigned{date.day()}, clock.hours().count(), clock.minutes().count(), clock.seconds().count(),
                     clock.subseconds().count());
}

std::string compact_date(const Utc& time) {
  std::string date = iso_time(time).substr(0, 10);
  std::erase(date, '-');
  return date;
}

}  // namespace startile::formats
