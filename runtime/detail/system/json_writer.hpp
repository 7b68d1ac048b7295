// Writes a JSON object piece by piece, for output that is too large to build in memory first.
#pragma once

#include <fmt/format.h>

#include <functional>
#include <optional>
#include <ranges>
#include <string>

namespace startile::detail {

/// The writer starts inside the outermost object, and supplies the commas. Most calls return it, so they can be
/// chained.
class JsonWriter {
 public:
  /// JSON has no NaN or infinity. They are written as null, or as the strings "nan", "inf" and "-inf".
  enum class NonFinite { as_null, as_string };

  /// `write` receives the text in pieces of about a MiB. Without it, `finish` returns the whole text.
  explicit JsonWriter(std::function<void(std::string_view)> write = {}, NonFinite non_finite = NonFinite::as_null);

  /// Starts an object with '{', or an array with '['.
  JsonWriter& open(char bracket);
  /// Ends the innermost object or array.
  JsonWriter& close();
  /// Puts the next key, element or closing bracket on a new line, after `indent` spaces. Only this calls `write`.
  JsonWriter& line(int indent = 0);
  /// Writes a value, or a key, that is already JSON text. A key that is written many times is best escaped once.
  JsonWriter& raw(std::string_view json) {
    if (needs_comma_) text_.push_back(',');
    if (needs_comma_ || indent_ >= 0) text_.push_back(indent_ >= 0 ? '\n' : ' ');
    for (; indent_ > 0; --indent_) text_.push_back(' ');
    indent_ = -1;
    needs_comma_ = true;
    if (!json.empty()) text_.append(json);
    return *this;
  }
  /// Makes the string just written a key.
  JsonWriter& colon() {
    text_.push_back(':');
    text_.push_back(' ');
    needs_comma_ = false;
    return *this;
  }
  JsonWriter& key(std::string_view name) { return value(name).colon(); }

  /// Bytes that are not UTF-8, as in a file's name, are replaced.
  JsonWriter& value(std::string_view text);
  /// Writes the fewest digits that read back as the same number.
  JsonWriter& value(double number);
  JsonWriter& value(std::integral auto number) { return raw(fmt::to_string(number)); }
  template <class T>
  JsonWriter& value(const std::optional<T>& maybe) {
    return maybe ? value(*maybe) : raw("null");
  }
  /// Writes an array on one line.
  template <std::ranges::range Items>
  requires(!std::convertible_to<Items, std::string_view>) JsonWriter& value(const Items& items) {
    open('[');
    for (const auto& item : items) value(item);
    return close();
  }
  JsonWriter& member(std::string_view name, const auto& held) { return key(name).value(held); }

  /// Closes all that is open, and returns the text that `write` has not been given, which ends in a newline.
  [[nodiscard]] std::string finish();

 private:
  std::function<void(std::string_view)> write_;
  NonFinite non_finite_;
  fmt::memory_buffer text_;
  std::string closing_brackets_;
  bool needs_comma_ = false;
  int indent_ = -1;  ///< Negative unless a new line is due.
};

}  // namespace startile::detail
