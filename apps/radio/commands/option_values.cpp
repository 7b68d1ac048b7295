#include <fmt/format.h>
#include <fmt/ranges.h>

#include <map>
#include <startile/apps/radio/commands/option_values.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::cli {

using formats::lower_case;
using formats::to_number;
using startile::detail::rad_per_deg;

namespace {

using Units = std::map<std::string, double>;

/// Returns the value of a number that is followed by one of these units, in any case. Other text gives NaN.
double with_unit(const std::string& given, const Units& units) {
  const std::string text = lower_case(given);
  for (const auto& [unit, size] : units) {
    if (!text.ends_with(unit)) continue;
    const formats::Words words = formats::split_words(std::string_view(text).substr(0, text.size() - unit.size()));
    if (const auto number = words.size() == 1 ? to_number(words[0]) : std::nullopt) return *number * size;
  }
  return NAN;
}

}  // namespace

void Given::refuse(const std::string& demand) const {
  throw InputError(fmt::format("`{}` is {}, and must be {}", name,
                               formats::in_quotes(fmt::format("{}", fmt::join(words, " "))), demand));
}

Given Given::split(char separator) const {
  if (is_wsclean) return *this;
  const formats::Words parts = formats::split_fields(text(), separator);
  return {name, {parts.begin(), parts.end()}, is_wsclean};
}

Index Given::count(Index least, Index most) const {
  // WSClean lets a count end in a power of 1024.
  const double scaled = is_wsclean ? with_unit(text(), {{"k", 0x1p10}, {"m", 0x1p20}, {"g", 0x1p30}}) : NAN;
  return formats::parse_count(name, std::isnan(scaled) ? text() : formats::shortest(scaled), least, most);
}

double Given::number(double least, double most) const {
  const double value = to_number(text()).value_or(NAN);
  if (value >= least && value <= most) return value;
  refuse(fmt::format("a number from {:g} to {:g}", least, most));
}

double Given::gain() const {
  const double value = to_number(text()).value_or(NAN);
  if (value >= 1e-6 && value <= 1) return value;
  refuse("a number above 0 and up to 1");
}

int Given::choice(const std::vector<std::string>& choices) const {
  const auto at = std::ranges::find(choices, lower_case(text()));
  if (at != choices.end()) return static_cast<int>(at - choices.begin());
  refuse(fmt::format("one of: {}", fmt::join(choices, ", ")));
}

std::vector<int> Given::counts() const {
  std::vector<int> values;
  for (const std::string_view part : formats::split_fields(text(), ','))
    values.push_back(static_cast<int>(formats::parse_count(name, part, 0, 1 << 30)));
  return values;
}

std::vector<double> Given::numbers() const {
  std::vector<double> values;
  for (const std::string_view part : formats::split_fields(text(), ',')) {
    values.push_back(to_number(part).value_or(NAN));
    if (!(values.back() >= 0)) refuse("numbers from 0 up, with commas between them");
  }
  return values;
}

std::optional<formats::Range> Given::range() const {
  const Given ends = split(':');
  formats::Range range;
  if (ends.words.size() == 2 && !ends.words[0].empty()) range.begin = ends.word(0).count(0, 1 << 30);
  if (ends.words.size() == 2 && !ends.words[1].empty()) range.end = ends.word(1).count(0, 1 << 30);
  if (is_wsclean && range.begin == 0 && range.end == 0) return {};
  if (ends.words.size() == 2 && range.begin < range.end) return range;
  refuse(fmt::format("A{}B with A below B, for A up to B - 1", is_wsclean ? ' ' : ':'));
}

std::vector<int> Given::stokes() const {
  constexpr std::string_view letters = "iquv";
  const std::string list = lower_case(text());
  std::vector<int> found;
  for (std::size_t k = 0; k < letters.size(); ++k) {
    if (list.find(letters[k]) != std::string::npos) found.push_back(static_cast<int>(k) + 1);
  }
  if (!found.empty() && list.find_first_not_of("iquv, ") == std::string::npos) return found;
  refuse("one or more of I, Q, U and V");
}

double Given::jansky() const {
  const Units units{{"", 1},       {"jy", 1},     {"jansky", 1}, {"kjy", 1e3},
                    {"mjy", 1e-3}, {"ujy", 1e-6}, {"µjy", 1e-6}, {"njy", 1e-9}};
  if (const double value = with_unit(text(), units); value >= 0 && value < 1e30) return value;
  refuse("0 or more, in Jy, mJy or uJy");
}

double Given::radians(const std::string& usual_unit) const {
  Units units;
  const auto add = [&](std::initializer_list<const char*> names, double size) {
    for (const char* unit : names) units[unit] = size;
  };
  add({"mas", "masec", "milliarcsec", "milliarcseconds"}, rad_per_deg / 3.6e6);
  add({"asec", "arcsec", "arcsecond", "arcseconds"}, rad_per_deg / 3600);
  add({"amin", "arcmin", "arcminute", "arcminutes"}, rad_per_deg / 60);
  add({"deg", "degree", "degrees"}, rad_per_deg);
  add({"rad", "radian", "radians"}, 1);
  if (!usual_unit.empty()) add({""}, units.at(usual_unit));
  return with_unit(text(), units);
}

double Given::angle(const std::string& usual_unit) const {
  if (const double value = radians(is_wsclean ? usual_unit : ""); value >= 1e-15 && value <= 1) return value;
  refuse(fmt::format("an angle above 0 and up to 1 rad, {}: mas, asec, amin, deg or rad",
                     is_wsclean ? "in " + usual_unit + " or with a unit" : "with its unit"));
}

double Given::width() const { return is_wsclean && radians("asec") == 0 ? 0 : angle("asec"); }

Shape Given::size() const {
  const Given sides = Given{name, is_wsclean ? words : std::vector{lower_case(text())}, is_wsclean}.split('x');
  if (sides.words.empty() || sides.words.size() > 2) refuse("N or NXxNY");
  const auto side = [&](std::size_t place) {
    const Index pixels = is_wsclean && sides.words[place] == "15" ? 16 : sides.word(place).count(16, radio::max_side);
    if (pixels % 2 == 0 || is_wsclean) return round_up(pixels, 2);
    throw InputError(fmt::format("`{}` is {}, which is odd: it must be even", name, pixels));
  };
  return {side(0), side(sides.words.size() - 1)};
}

std::optional<radio::Beam> Given::beam() const {
  const Given parts = split(',');
  const bool is_round = name.ends_with("size");
  if (parts.words.size() != (is_round ? 1U : 3U)) refuse(is_round ? "one angle" : "MAJOR,MINOR,ANGLE");
  const double first = parts.word(0).width();
  if (first == 0) return {};
  if (is_round) return radio::Beam{first, first, 0};
  const double second = parts.word(1).angle("asec");
  const double degrees = parts.word(2).radians("deg") / rad_per_deg;
  if (!(std::abs(degrees) <= 720)) refuse("two widths and a position angle of up to 720 degrees");
  return first >= second ? radio::Beam{first, second, degrees} : radio::Beam{second, first, degrees + 90};
}

formats::Direction Given::direction() const {
  const formats::Words parts = formats::split_fields(text(), ',');
  const auto degrees = [&](std::size_t k) { return parts.size() == 2 ? to_number(parts[k]).value_or(NAN) : NAN; };
  if (std::abs(degrees(0)) <= 360 && std::abs(degrees(1)) <= 90) return {degrees(0), degrees(1)};
  refuse("RA,DEC in degrees");
}

}  // namespace startile::cli
