#include <fmt/format.h>

#include <startile/apps/fields/formats/namelist.hpp>
#include <startile/apps/fields/formats/readers.hpp>
#include <utility>

namespace startile::formats {

namespace {

constexpr Index most_keys = 1 << 16;
constexpr std::size_t longest_value = 256;

bool is_blank(char c) { return c <= ' ' || c > '~'; }

class Parser {
 public:
  Parser(std::string text, const std::filesystem::path& path) : text_(std::move(text)), place_{path, 1} {}

  std::vector<NamelistGroup> groups() {
    std::vector<NamelistGroup> all;
    while (skip_blanks()) {
      if (!takes('&') && !takes('$')) {
        advance();  // Text between groups is ignored, as in Fortran.
        continue;
      }
      count_key();
      all.push_back({word()});
      read_group(all.back());
    }
    if (all.empty()) Place{place_.file}.refuse("it holds no Fortran namelist, which starts with & and a name");
    return all;
  }

 private:
  [[nodiscard]] char next() const { return at_ < text_.size() ? text_[at_] : '\0'; }
  [[nodiscard]] bool ends_line() const { return next() == '\n' || next() == '\r' || next() == '\0'; }

  void advance() {
    const bool was_return = next() == '\r';
    if (next() == '\n') ++place_.line;
    ++at_;
    if (was_return && next() != '\n') ++place_.line;
  }

  bool takes(char c) {
    if (next() != c) return false;
    advance();
    return true;
  }

  /// Skips comments too. False at the end of the file.
  bool skip_blanks() {
    while (next() != '\0' && (is_blank(next()) || next() == '!')) {
      if (takes('!')) {
        while (!ends_line()) advance();
      } else {
        advance();
      }
    }
    return next() != '\0';
  }

  void count_key() {
    if (++keys_ > most_keys) place_.refuse(fmt::format("there are more than {} groups and keys", most_keys));
  }

  /// A name with its subscript, a count of repeats with its star, or a value that has no quotes.
  std::string word() {
    std::string own;
    for (bool in_brackets = false; in_brackets ? !ends_line() : !is_blank(next()); advance()) {
      if (!in_brackets && std::string_view(",=/!'\"").find(next()) != std::string_view::npos) break;
      if (next() == '(' || next() == ')') in_brackets = next() == '(';
      if (own.size() < longest_value && !is_blank(next())) own += next();
    }
    return own;
  }

  /// A string may go on over lines, and holds its own quote twice.
  std::string quoted() {
    const Place start = place_;
    const char quote = next();
    std::string own;
    for (advance(); !takes(quote) || next() == quote; advance()) {
      if (next() == '\0') start.refuse("a string starts here and never ends");
      if (own.size() < longest_value && !is_blank(next())) own += next();
    }
    return own;
  }

  Setting& start_setting(NamelistGroup& group, const std::string& name) {
    count_key();
    const std::size_t bracket = name.find('(');
    const std::string subscript = bracket == std::string::npos ? "" : name.substr(bracket + 1);
    element_ = std::max<Index>(whole_number(subscript.substr(0, subscript.find_first_of(":,)"))).value_or(1), 1) - 1;
    Setting& setting = group.settings[name.substr(0, bracket)];
    setting.place = place_;
    setting.key = name.substr(0, bracket);
    for (char& letter : setting.key) letter = static_cast<char>(std::toupper(letter));
    return setting;
  }

  /// `value` is a word, which may start with a count of repeats. A string may follow it.
  void add_value(Setting& setting, std::string value, bool is_before_string) {
    const std::size_t star = value.find('*');
    const std::optional<Index> count = star == std::string::npos ? std::nullopt : whole_number(value.substr(0, star));
    if (count) value.erase(0, star + 1);
    if (is_before_string) value = quoted();
    const Index end = std::min<Index>(element_ + count.value_or(1), Index{1} << 40);
    if (is_before_string || !value.empty()) {
      for (Index n = element_; n < std::min(end, Setting::most_kept); ++n) setting.values[n] = value;
      setting.count = std::max(setting.count, end);
    }
    element_ = end;
  }

  void read_group(NamelistGroup& group) {
    Setting* setting = nullptr;
    bool awaits_value = false;
    while (skip_blanks()) {
      if (takes('/')) return;
      if (next() == '&' || text_.compare(at_, 4, "$end") == 0) {
        if (text_.compare(at_ + 1, 3, "end") == 0) at_ += 4;
        return;
      }
      if (takes(',')) {
        if (std::exchange(awaits_value, true)) ++element_;  // Two commas leave an element as it was.
        continue;
      }
      const std::string own = word();
      const bool is_before_string = next() == '\'' || next() == '"';
      if (!is_before_string && skip_blanks() && takes('=')) {
        setting = &start_setting(group, own);
        awaits_value = true;
        continue;
      }
      if (setting == nullptr) place_.refuse(fmt::format("{} should be followed by `=`", in_quotes(own)));
      add_value(*setting, own, is_before_string);
      awaits_value = false;
    }
    place_.refuse(fmt::format("it is cut short: its namelist {} has no closing `/`", in_quotes(group.name)));
  }

  std::string text_;
  Place place_;
  std::size_t at_ = 0;
  Index element_ = 0;
  Index keys_ = 0;
};

}  // namespace

std::optional<std::string> Setting::text(int element, int elements) const {
  if (count > elements) place.refuse(fmt::format("{} has {} values, and takes {}", key, count, elements));
  return values.at(element);
}

std::optional<double> Setting::number(int element, int elements) const {
  std::optional<std::string> word = text(element, elements);
  if (!word) return {};
  // Fortran writes an exponent with a D too, and one of three digits with no letter.
  std::ranges::replace(*word, 'd', 'e');
  const std::size_t sign = word->find_first_of("+-", 1);
  if (sign != std::string::npos && (*word)[sign - 1] != 'e') word->insert(sign, 1, 'e');
  return place.number(*word, key);
}

std::optional<bool> Setting::logical(int element, int elements) const {
  const std::optional<std::string> word = text(element, elements);
  if (!word) return {};
  const std::string letter = word->substr(word->starts_with('.') ? 1 : 0, 1);
  if (letter != "t" && letter != "f") place.refuse(fmt::format("{} is {}, and must be T or F", key, in_quotes(*word)));
  return letter == "t";
}

std::vector<NamelistGroup> read_namelists(const std::filesystem::path& path) {
  // Not a TextFile: compilers write the zero bytes of strings that were never set.
  const BinaryFile file(path);
  if (file.size() > max_note_bytes) Place{path}.refuse("it is larger than the limit of 64 MiB");
  std::string text = lower_case(file.start(file.size()));
  std::erase(text, '\0');
  return Parser(std::move(text), path).groups();
}

}  // namespace startile::formats
