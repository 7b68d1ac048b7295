#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <startile/apps/formats/flag_values.hpp>

namespace startile::formats {

Index parse_count(const std::string& flag, std::string_view text, Index least, Index most) {
  const double value = to_number(text).value_or(NAN);
  if (!(value >= static_cast<double>(least) && value <= static_cast<double>(most)) || value != std::floor(value)) {
    throw InputError(
        fmt::format("`{}` is {}, and must be a whole number from {} to {}", flag, in_quotes(text), least, most));
  }
  return static_cast<Index>(value);
}

std::string as_flag(std::string_view name, std::string_view value) {
  std::string flag = fmt::format("--{}", name);
  std::ranges::replace(flag, '_', '-');
  return value.empty() ? flag : fmt::format("{} {}", flag, value);
}

std::vector<Span> parse_spans(const std::string& flag, const std::string& text, const std::string& form,
                              const std::vector<Index>& sides) {
  const auto refusal = [&] {
    return InputError(fmt::format("`{}` is {}, and must be {}: a part of 0:{} that is not empty", flag, in_quotes(text),
                                  form, fmt::join(sides, ",0:")));
  };
  const Words axes = split_fields(text, ',');
  if (axes.size() != sides.size()) throw refusal();
  std::vector<Span> spans;
  for (std::size_t n = 0; n < axes.size(); ++n) {
    const Words ends = split_fields(axes[n], ':');
    if (ends.size() != 2) throw refusal();
    const auto side = static_cast<double>(sides[n]);
    const double first = ends[0].empty() ? 0 : to_number(ends[0]).value_or(NAN);
    const double end = ends[1].empty() ? side : to_number(ends[1]).value_or(NAN);
    if (first != std::floor(first) || end != std::floor(end) || first < 0 || first >= end || end > side)
      throw refusal();
    spans.push_back({static_cast<Index>(first), static_cast<Index>(end - first)});
  }
  return spans;
}

}  // namespace startile::formats
