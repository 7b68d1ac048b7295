#include <fmt/compile.h>

#include <algorithm>
#include <cmath>
#include <startile/runtime/detail/json_text.hpp>
#include <startile/runtime/detail/json_writer.hpp>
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

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_.push_back(':');
  text_.push_back(' ');
  needs_comma_ = false;
  return *this;
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  if (needs_comma_) text_.push_back(',');
  if (needs_comma_ || indent_ >= 0) text_.push_back(indent_ >= 0 ? '\n' : ' ');
  for (; indent_ > 0; --indent_) text_.push_back(' ');
  indent_ = -1;
  needs_comma_ = true;
  if (!json.empty()) text_.append(json);
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  // Keys come by the million, and hardly any needs the library's escaping, which is slow.
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; };
  if (!std::ranges::all_of(text, is_plain)) return raw(json_text(nlohmann::json(text)));
  raw("").text_.push_back('"');
  text_.append(text);
  text_.push_back('"');
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  if (std::isfinite(number)) {
    fmt::format_to(fmt::appender(raw("").text_), FMT_COMPILE("{}"), number);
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
