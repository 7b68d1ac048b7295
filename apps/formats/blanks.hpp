// The characters that part words in a text file.
#pragma once

#include <string_view>

namespace startile::formats {

/// Returns the bytes in the blank that starts UTF-8 `text`, or 0 if there is none. Text from web pages has no-break
/// spaces, joined files have zero-width ones where each began, and DOS files end in Ctrl-Z.
inline std::size_t leading_blank(std::string_view text) {
  if (text.empty()) return 0;
  const char c = text.front();
  if (c > ' ' && c < '\x7f') return 0;
  if (c == ' ' || c == '\t' || c == '\v' || c == '\f' || c == '\x1a') return 1;
  return text.starts_with("\u00a0") ? 2 : text.starts_with("\ufeff") ? 3 : 0;
}

/// Returns `text` without the blanks at either end.
inline std::string_view without_blanks(std::string_view text) {
  while (const std::size_t bytes = leading_blank(text)) text.remove_prefix(bytes);
  for (std::size_t bytes = 1; bytes <= 3 && bytes <= text.size(); ++bytes) {
    if (leading_blank(text.substr(text.size() - bytes)) != bytes) continue;
    text.remove_suffix(bytes);
    bytes = 0;
  }
  return text;
}

/// Removes the first word from `text` and returns it. The word is empty if only blanks were left.
inline std::string_view take_word(std::string_view& text) {
  while (const std::size_t bytes = leading_blank(text)) text.remove_prefix(bytes);
  const auto start = text.begin();
  while (!text.empty() && leading_blank(text) == 0) text.remove_prefix(1);
  return {start, text.begin()};
}

}  // namespace startile::formats
