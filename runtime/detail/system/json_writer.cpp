#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <startile/runtime/detail/system/json_text.hpp>
#include <startile/runtime/detail/system/json_writer.hpp>
#include <utility>

namespace startile::detail {

JsonWriter::JsonWriter(std::function<void(std::string_view)> write, NonFinite non_finite)
    : write_(std::move(write)), non_finite_(non_finite) {
  open('{');
}

JsonWriter& JsonWriter::open(char bracket) {
  raw({&bracket, 1});
  closing_brackets_ += bracket == '{' ? '}' : ']';
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::close() {
  needs_comma_ = false;
  raw({&closing_brackets_.back(), 1});
  closing_brackets_.pop_back();
  return *this;
}

JsonWriter& JsonWriter::line(int indent) {
  if (write_ && text_.size() > 1 << 20) {
    write_({text_.data(), text_.size()});
    text_.clear();
  }
  indent_ = indent;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  // Hardly any text needs the library's escaping, which is slow.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, is_plain)) return raw(json_text(nlohmann::json(text)));
  raw("").text_.push_back('"');
  text_.append(text);
  text_.push_back('"');
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  if (std::isfinite(number)) {
    const std::size_t start = raw("").text_.size();
    text_.resize(start + 32);  // A double takes at most 24 characters.
    text_.resize(fmt::format_to(text_.data() + start, FMT_COMPILE("{}"), number) - text_.data());
    return *this;
  }
  return non_finite_ == NonFinite::as_null ? raw("null") : value(std::isnan(number) ? "nan" : fmt::to_string(number));
}

std::string JsonWriter::finish() {
  while (!closing_brackets_.empty()) close();
  text_.push_back('\n');
  return fmt::to_string(text_);
}

}  // namespace startile::detail
