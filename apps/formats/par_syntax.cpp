#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <startile/apps/formats/par_syntax.hpp>
#include <utility>

namespace startile::formats {

namespace {

bool is_one_of(std::string_view word, Synonyms words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string section_name(std::string_view word) {
  std::string name = lower_case(word.substr(0, word.find_last_not_of("0123456789") + 1));
  for (const Synonyms synonyms :
       {Synonyms{"potential", "potentiel"}, Synonyms{"cosmology", "cosmologie"}, Synonyms{"field", "champ", "frame"},
        Synonyms{"grid", "grille"}, Synonyms{"finish", "fini"}}) {
    if (is_one_of(name, synonyms)) return std::string(*synonyms.begin());
  }
  return name;
}

/// A forgotten `end` would otherwise merge two halos, or hide one, in silence. Some names of sections are also keys,
/// but as keys they have values.
bool can_only_open_a_section(const Words& words, const ParSection& inside) {
  const std::string name = section_name(words[0]);
  if (is_one_of(name, {"potential", "potfile", "limit"})) return inside.name != "runmode" || words.size() <= 2;
  return words.size() == 1 && is_one_of(name, {"runmode", "cosmology", "cosmolimit", "field", "grid", "cline", "grande",
                                               "image", "source", "observ", "cleanlens", "dynfile", "finish"});
}

std::size_t edit_distance(std::string_view typed, std::string_view known) {
  std::vector<std::size_t> distance(known.size() + 1);
  std::iota(distance.begin(), distance.end(), 0);
  for (const char letter : typed) {
    std::size_t diagonal = distance[0]++;
    for (std::size_t k = 1; k < distance.size(); ++k) {
      const std::size_t best =
          std::min({distance[k] + 1, distance[k - 1] + 1, diagonal + (letter == known[k - 1] ? 0 : 1)});
      diagonal = std::exchange(distance[k], best);
    }
  }
  return distance.back();
}

/// The known word that is one slip of the fingers away, or two if it is long. Empty if there is none.
std::string meant_by(std::string_view typed, const std::set<std::string>& known) {
  for (const std::size_t slips : {1, 2}) {
    for (const std::string& word : known) {
      if (word.size() > 4 * slips && typed.size() <= word.size() + slips && edit_distance(typed, word) == slips)
        return word;
    }
  }
  return {};
}

}  // namespace

void ParSection::note_doubts(Synonyms with_several_values, std::vector<std::string>& warnings) const {
  for (const Line& line : lines) {
    const std::string key = lower_case(line.key);
    const Place at{place.file, line.number};
    if (asked.contains(key)) {
      if (line.values.size() < 2 || is_one_of(key, with_several_values)) continue;
      warnings.push_back(
          at.says(fmt::format("`{}` takes one value, so {} is not read", line.key, in_quotes(line.values[1]))));
      continue;
    }
    const std::string meant = meant_by(key, asked);
    if (!meant.empty())
      warnings.push_back(at.says(fmt::format("the key {} is skipped: is it `{}`?", in_quotes(line.key), meant)));
  }
}

void ParSection::note_misspelt_name(std::vector<std::string>& warnings) const {
  const std::string meant = meant_by(name, {"potential", "potfile", "cosmology", "runmode"});
  if (!meant.empty())
    warnings.push_back(place.says(fmt::format("the section {} is skipped: is it `{}`?", in_quotes(name), meant)));
}

double ParEntry::number(std::size_t position) const {
  if (position >= values.size()) refuse(position == 0 ? "has no value" : fmt::format("needs {} values", position + 1));
  return place.number(values[position], label);
}

double ParEntry::not_negative() const {
  const double value = number();
  if (value < 0) refuse("is negative");
  return value;
}

std::optional<ParEntry> ParSection::find(Synonyms keys) const {
  for (const std::string_view key : keys) asked.insert(lower_case(key));
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const auto matches = [&](std::string_view key) {
      return key.size() == line->key.size() && lower_case(key) == lower_case(line->key);
    };
    if (std::none_of(keys.begin(), keys.end(), matches)) continue;
    std::string label = fmt::format("`{}`", *keys.begin());
    if (line->key != *keys.begin()) label += fmt::format(" (written `{}`)", line->key);
    return ParEntry{{place.file, line->number}, label, line->values};
  }
  return std::nullopt;
}

ParEntry ParSection::require(Synonyms keys) const {
  std::optional<ParEntry> entry = find(keys);
  if (!entry) place.refuse(fmt::format("this {} has no `{}`", name, *keys.begin()));
  return *entry;
}

double ParSection::number(Synonyms keys, double absent) const {
  const std::optional<ParEntry> entry = find(keys);
  return entry ? entry->number() : absent;
}

std::vector<ParSection> read_sections(const std::filesystem::path& path) {
  TextFile file(path, max_model_bytes);
  std::vector<ParSection> sections;
  bool is_open = false;
  std::string opener;
  const auto refuse_open_section = [&](std::string_view before) {
    sections.back().place.refuse(fmt::format("the section {} has no `end` before {}", in_quotes(opener), before));
  };
  while (file.next()) {
    const Words words = split_words(file.content());
    if (words.empty()) continue;
    if (lower_case(words[0]) == "end") {
      is_open = false;
    } else if (is_open) {
      if (can_only_open_a_section(words, sections.back()))
        refuse_open_section(fmt::format("line {}", file.place().line));
      sections.back().lines.push_back({file.place().line, std::string(words[0]), {words.begin() + 1, words.end()}});
    } else {
      if (section_name(words[0]) == "finish") break;
      sections.push_back({section_name(words[0]), std::string(words.size() > 1 ? words[1] : ""), file.place(), {}, {}});
      opener = words[0];
      is_open = true;
    }
  }
  if (is_open) refuse_open_section("the file ends");
  return sections;
}

}  // namespace startile::formats
