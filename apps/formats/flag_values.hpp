// Counts and ranges, as flags give them.
#pragma once

#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// `flag` names it in the refusal.
Index parse_count(const std::string& flag, std::string_view text, Index least, Index most);

/// Spells a job's parameter as the flag that sets it, such as `--w-planes 4`. Pass it to `Error::spelled`.
std::string as_flag(std::string_view name, std::string_view value);

struct Span {
  Index first = 0;
  Index count = 0;
};

/// A half-open range within each of `sides`, as in `2:11,:7,5:`. `form` shows that in the refusal.
std::vector<Span> parse_spans(const std::string& flag, const std::string& text, const std::string& form,
                              const std::vector<Index>& sides);

}  // namespace startile::formats
