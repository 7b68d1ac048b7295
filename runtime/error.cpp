#include <fmt/format.h>

#include <startile/runtime/error.hpp>

namespace startile {

namespace {

// These control characters enclose a parameter in a message.
constexpr char parameter_start = '\x02';
constexpr char parameter_end = '\x03';

std::string as_keyword(std::string_view name, std::string_view value) {
  return value.empty() ? std::string(name) : fmt::format("{}={}", name, value);
}

std::string spell(std::string_view rest, Error::Spelling spelling) {
  std::string text;
  while (true) {
    const std::size_t start = rest.find(parameter_start);
    const std::size_t equals = rest.find('=', start);
    const std::size_t end = rest.find(parameter_end, equals);
    if (end == std::string_view::npos) return text.append(rest);
    text +=
        fmt::format("{}`{}`", rest.substr(0, start),
                    spelling(rest.substr(start + 1, equals - start - 1), rest.substr(equals + 1, end - equals - 1)));
    rest.remove_prefix(end + 1);
  }
}

}  // namespace

std::string parameter(std::string_view name, std::string_view value) {
  return fmt::format("{}{}={}{}", parameter_start, name, value, parameter_end);
}

Error::Error(const std::string& message, int exit_code)
    : std::runtime_error(spell(message, as_keyword)), unspelled_(message), exit_code_(exit_code) {}

std::string Error::spelled(Spelling spelling) const { return spell(unspelled(), spelling); }

}  // namespace startile
