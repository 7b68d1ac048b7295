#include <charconv>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

std::optional<Element> element_named(std::string_view ElementNames::*format, std::string_view name) {
  for (const ElementNames& names : element_names) {
    if (!name.empty() && lower_case(names.*format) == lower_case(name)) return names.element;
  }
  return std::nullopt;
}

sar::PixelType pixel_type_of(Element element) {
  using enum sar::PixelType;
  constexpr std::array types{float32, float64, complex64, complex64, complex_int16, complex_float16};
  return types.at(static_cast<std::size_t>(element));
}

Element element_of(sar::PixelType type) {
  using enum Element;
  constexpr std::array elements{float32, float64, complex64, complex_int16, complex_float16};
  return elements.at(static_cast<std::size_t>(type));
}

double mark_in(std::string_view word, std::string_view what, const Place& place) {
  double value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  const bool is_special = error == std::errc() && end == word.data() + word.size() && !std::isfinite(value);
  return is_special ? value : place.number(word, what);
}

void check_one_band(Index bands, const Place& place) {
  if (bands != 1) throw NotOneBand(place.says(fmt::format("it has {} bands, and must have one", bands)));
}

void check_sides(Index lines, Index samples, const Place& place) {
  if (std::min(lines, samples) >= 1 && std::max(lines, samples) <= sar::max_side) return;
  place.refuse(
      fmt::format("it is {} lines x {} samples, and each must be from 1 to {}", lines, samples, sar::max_side));
}

}  // namespace startile::formats
