#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <startile/apps/lens/formats/par_keys.hpp>
#include <startile/apps/lens/formats/par_syntax.hpp>

namespace startile::formats {

namespace {

constexpr std::string_view digits = "0123456789";

/// A section's name may run on into a number or a label, as in `potfile0` and `potfile_members`.
std::optional<ParWord> section_opened_by(std::string_view word) {
  return known_section(word.substr(0, word.find_first_of("0123456789_")));
}

/// A forgotten `end` would otherwise merge two halos, or hide one. Some names of sections are also keys, but as keys
/// they have values.
bool can_only_open_a_section(const Words& words) {
  const auto section = known_section(words[0].substr(0, words[0].find_last_not_of(digits) + 1));
  return section &&
         (words.size() == 1 || section->name == "potential" || section->name == "potfile" || section->name == "limit");
}

/// Whether the line is a day, a month and a year, in any order.
bool is_date(std::string_view line) {
  std::string text = lower_case(line);
  std::ranges::replace_if(
      text, [](char c) { return c == '-' || c == '/' || c == '.' || c == ','; }, ' ');
  const Words parts = split_words(text);
  const Words names = split_words("mon tue wed thu fri sat sun jan feb mar apr may jun jul aug sep oct nov dec");
  return parts.size() >= 3 && std::ranges::all_of(parts, [&](std::string_view part) {
           return part.find_first_not_of(digits) == std::string_view::npos ||
                  std::ranges::count(names, part.substr(0, 3)) > 0;
         });
}

/// Older versions of Lenstool put no # before the heading of best.par.
bool is_old_heading(std::string_view line, const Words& words) {
  const bool names_a_method = lower_case(words.back()) == "optimization";
  if (names_a_method && words.size() == 3 && lower_case(words[1]) == "plane") return true;  // `Image` is a section too.
  return !section_opened_by(words[0]) && (names_a_method || line.find(':') != std::string_view::npos || is_date(line));
}

void add_line(const Words& words, const ParWord& key, const Place& place, ParSection& section) {
  section.lines.push_back({place.line, key.name, std::string(words[0]), {words.begin() + 1, words.end()}});
  if (key.use == ParUse::unsupported)
    section.entry_of(section.lines.back()).refuse("is for a lens on a grid, which is not supported");
  if (key.use == ParUse::number && words.size() > 2) {
    section.entry_of(section.lines.back())
        .refuse(fmt::format("takes one number, and {} is followed by {}: remove it, or put a # before a remark",
                            in_quotes(words[1]), in_quotes(words[2])));
  }
}

/// Reads from the line that opens a section to its `end`.
ParSection read_section(TextFile& file, const Words& opener, const ParWord& kind) {
  ParSection section{std::string(kind.name),
                     std::string(opener.size() > 1 ? opener[1] : ""),
                     file.place(),
                     {},
                     std::string(opener[0])};
  const auto refuse_open_section = [&](std::string_view before) {
    section.place.refuse(fmt::format("the section {} has no `end` before {}", in_quotes(opener[0]), before));
  };
  for (;;) {
    if (!file.next()) refuse_open_section("the file ends");
    const Words words = split_words(file.content());
    if (words.empty()) continue;
    if (lower_case(words[0]) == "end") return section;
    const auto key = kind.use == ParUse::read ? known_key(kind.name, words[0]) : std::nullopt;
    if (key) {
      add_line(words, *key, file.place(), section);
    } else if (can_only_open_a_section(words)) {
      refuse_open_section(fmt::format("line {}", file.place().line));
    } else if (kind.use == ParUse::read && !is_harmless_unknown(kind.name, words[0])) {
      file.place().refuse(fmt::format("{} is not a key of `{}`: {}", in_quotes(words[0]), kind.name,
                                      advice_on_unknown(kind.name, words[0])));
    } else {
      add_line(words, {"", ParUse::passed_over}, file.place(), section);
    }
  }
}

}  // namespace

double ParEntry::number(std::size_t position) const {
  if (position >= values.size()) refuse(position == 0 ? "has no value" : fmt::format("needs {} values", position + 1));
  return place.number(values[position], label);
}

double ParEntry::not_negative() const {
  const double value = number();
  if (value < 0) refuse("is negative");
  return value;
}

std::filesystem::path ParEntry::named_file() const {
  if (values.size() < 2) refuse("names no file");
  const std::filesystem::path folder = std::filesystem::path(place.file).parent_path();
  std::filesystem::path path = folder / fmt::format("{}", fmt::join(values.begin() + 1, values.end(), " "));
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) path = folder / values[1];  // Lenstool reads one word.
  if (!std::filesystem::exists(path, ignored)) refuse(fmt::format("names {}, which is not there", path.string()));
  return path;
}

ParEntry ParSection::entry_of(const Line& line) const {
  if (line.name.empty()) return {{place.file, line.number}, in_quotes(line.key), line.values};
  std::string key = fmt::format("`{}`", line.name);
  if (line.key != line.name) key += fmt::format(" (written `{}`)", line.key);
  return {{place.file, line.number}, key, line.values};
}

std::optional<ParEntry> ParSection::find(KeyNames keys) const {
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    if (std::ranges::find(keys, line->name) != keys.end()) return entry_of(*line);
  }
  return std::nullopt;
}

ParEntry ParSection::require(KeyNames keys) const {
  std::optional<ParEntry> entry = find(keys);
  if (!entry) place.refuse(fmt::format("this {} has no `{}`", name, *keys.begin()));
  return *entry;
}

double ParSection::number(KeyNames keys, double absent) const {
  const std::optional<ParEntry> entry = find(keys);
  return entry ? entry->number() : absent;
}

ParText read_sections(const std::filesystem::path& path) {
  TextFile file(path, max_model_bytes);
  ParText text;
  while (!text.has_finish && file.next()) {
    const bool is_above_sections = text.sections.empty();
    if (is_above_sections && file.line().find("Chi2tot") <= 1) text.is_fit_result = true;
    const Words words = split_words(file.content());
    if (words.empty() || lower_case(words[0]) == "end") continue;
    if (is_above_sections && is_old_heading(file.content(), words)) continue;
    const std::optional<ParWord> kind = section_opened_by(words[0]);
    if (!kind) {
      file.place().refuse(fmt::format("{} is not a section of a Lenstool model: {}", in_quotes(words[0]),
                                      advice_on_unknown("", words[0])));
    }
    if (kind->use == ParUse::unsupported)
      file.place().refuse(fmt::format("the section `{}` adds a grid of halos, which is not supported", kind->name));
    text.has_finish = kind->name == "finish";
    if (!text.has_finish) text.sections.push_back(read_section(file, words, *kind));
  }
  while (!text.halo_after_finish && file.next()) {
    const Words words = split_words(file.content());
    const std::optional<ParWord> kind = words.empty() ? std::nullopt : section_opened_by(words[0]);
    if (kind && (kind->name == "potential" || kind->name == "potfile")) text.halo_after_finish = file.place();
  }
  return text;
}

}  // namespace startile::formats
