#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <startile/apps/formats/drawing/ticks.hpp>

namespace startile::formats::drawing {

namespace {

/// Returns the power of ten of a number's first digit.
int exponent_of(double value) { return static_cast<int>(std::floor(std::log10(std::abs(value)) + 1e-9)); }

std::string superscript(int number) {
  constexpr std::array digits{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text;
  for (const char c : std::to_string(number)) text += c == '-' ? "⁻" : digits.at(c - '0');
  return text;
}

/// Returns whether numbers of this size read better with a power of ten than written out.
bool needs_exponent(double magnitude) { return exponent_of(magnitude) < -3 || exponent_of(magnitude) > 4; }

/// Writes a number down to the digit that stands for 10^`last_digit`.
std::string tick_text(double value, int last_digit, bool has_exponent) {
  if (value == 0) return "0";
  if (value < 0) return "−" + tick_text(-value, last_digit, has_exponent);
  if (!has_exponent) return fmt::format("{:.{}f}", value, std::max(0, -last_digit));
  const int exponent = exponent_of(value);
  const std::string digits = tick_text(value / std::pow(10.0, exponent), last_digit - exponent, false);
  return fmt::format("{}10{}", digits == "1" ? "" : digits + "×", superscript(exponent));
}

Index labelled_count(const std::vector<Tick>& ticks) {
  return std::ranges::count_if(ticks, [](const Tick& tick) { return !tick.text.empty(); });
}

}  // namespace

Ruler::Ruler(Scale scale) : scale_(std::move(scale)) {
  constexpr double least_span = 1e-300;
  constexpr double largest = std::numeric_limits<double>::max();
  const double magnitude = std::max(std::abs(scale_.from), std::abs(scale_.to));
  if (std::abs(scale_.to - scale_.from) <= std::max(1e-13 * magnitude, least_span)) {
    const double margin = magnitude > 100 * least_span ? magnitude / 10 : 1;
    scale_.stretch = Stretch::linear;
    scale_.from = std::max(scale_.from - margin, -largest);
    scale_.to = std::min(scale_.to + margin, largest);
  }
  start_ = half_stretched(scale_.from);
  length_ = half_stretched(scale_.to) - start_;
}

double Ruler::half_stretched(double value) const {
  if (scale_.stretch == Stretch::logarithmic) return std::log(std::max(value, 0.0)) / 2;
  return (scale_.stretch == Stretch::asinh ? std::asinh(value / scale_.linear_width) : value) / 2;
}

bool Ruler::holds(double value) const { return std::abs(fraction(value) - 0.5) <= 0.5 + 1e-9; }

std::vector<Tick> Ruler::even_ticks(int most) const {
  const auto [low, high] = std::minmax(scale_.from, scale_.to);
  const double least_step = std::max(high / most - low / most, scale_.has_whole_ticks ? 1.0 : 0.0);
  const double decade = std::pow(10.0, exponent_of(least_step));
  const double ratio = least_step / decade * (1 - 1e-9);
  const int multiple = ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10;
  const double step = multiple * decade;
  const int minors = scale_.has_whole_ticks && step < 5 ? 1 : multiple == 2 ? 4 : 5;
  const bool has_exponent = !scale_.has_whole_ticks && needs_exponent(std::max(-low, high));
  const Index first = std::llround(std::floor(low / step)) * minors;
  std::vector<Tick> all;
  for (Index n = first; n <= first + Index{most + 2} * minors; ++n) {
    const double value = static_cast<double>(n) / minors * step;
    if (holds(value)) all.push_back({value, n % minors == 0 ? tick_text(value, exponent_of(step), has_exponent) : ""});
  }
  if (all.size() < 2 || labelled_count(all) >= 2) return all;
  // One number gives no scale, so the outermost ticks are labelled, and a major tick only if it is far from both.
  for (Tick& tick : all) {
    if (std::abs(fraction(tick.value) - 0.5) > 0.1) tick.text.clear();
  }
  for (Tick* end : {&all.front(), &all.back()})
    end->text = tick_text(end->value, exponent_of(step / minors), has_exponent);
  return all;
}

std::vector<Tick> Ruler::decade_ticks(int most) const {
  const auto [low, high] = std::minmax(scale_.from, scale_.to);
  const bool is_asinh = scale_.stretch == Stretch::asinh;
  const int top = exponent_of(std::max(-low, high));
  const int bottom = std::max(exponent_of(is_asinh ? scale_.linear_width : low), -307);
  const bool has_exponent = needs_exponent(std::pow(10.0, top)) || needs_exponent(std::pow(10.0, bottom));
  const double decade_length = std::log(10.0) / 2 / std::abs(length_);
  const double least_gap = 0.55 / most;
  const int stride = static_cast<int>(std::ceil(least_gap / decade_length));
  const bool labels_halves = decade_length > 0.4;  // Then 2 and 5 times a power of ten are labelled too.

  std::vector<Tick> all;
  if (is_asinh && holds(0)) all.push_back({0, "0"});
  const auto has_room = [&](double value) {
    return std::ranges::none_of(all, [&](const Tick& other) {
      return !other.text.empty() && std::abs(fraction(other.value) - fraction(value)) < least_gap;
    });
  };
  for (const int digit : {1, 5, 2, 3, 4, 6, 7, 8, 9}) {
    const bool may_have_text = digit == 1 || (labels_halves && 10 % digit == 0);
    for (int exponent = top; exponent >= bottom && (digit == 1 || stride == 1); --exponent) {
      for (const int sign : {1, -1}) {
        const double value = sign * digit * std::pow(10.0, exponent);
        if (!holds(value) || exponent % stride != 0) continue;
        all.push_back({value, may_have_text && has_room(value) ? tick_text(value, exponent, has_exponent) : ""});
      }
    }
  }
  return all;
}

std::vector<Tick> Ruler::ticks(int most) const {
  if (!scale_.ticks.empty()) {
    std::vector<Tick> given = scale_.ticks;
    std::erase_if(given, [&](const Tick& tick) { return !holds(tick.value); });
    return given;
  }
  if (scale_.stretch == Stretch::linear) return even_ticks(most);
  std::vector<Tick> decades = decade_ticks(most);
  const bool is_nearly_linear = std::abs(length_) < std::log(10.0) / 2;
  return labelled_count(decades) < 3 && is_nearly_linear ? even_ticks(most) : decades;
}

}  // namespace startile::formats::drawing
