// The sections and keys of a Lenstool .par file, without their meaning.
#pragma once

#include <initializer_list>
#include <set>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// A key's spellings. The first is the one that messages use.
using Synonyms = std::initializer_list<std::string_view>;

/// One line of a section.
struct ParEntry {
  Place place;
  std::string label;  ///< The key for messages: its usual name, and the spelling in the file if that differs.
  std::vector<std::string> values;

  [[nodiscard]] double number(std::size_t position = 0) const;
  [[nodiscard]] double not_negative() const;
  [[noreturn]] void refuse(std::string_view why) const { place.refuse(label + ' ' + std::string(why)); }
};

struct ParSection {
  struct Line {
    Index number;
    std::string key;
    std::vector<std::string> values;
  };
  std::string name;   ///< In English and lower case.
  std::string label;  ///< The word after its name, if any.
  Place place;
  std::vector<Line> lines;
  mutable std::set<std::string> asked;  ///< The keys that `find` has looked for.

  /// The last line with one of these keys.
  [[nodiscard]] std::optional<ParEntry> find(Synonyms keys) const;
  [[nodiscard]] ParEntry require(Synonyms keys) const;
  [[nodiscard]] double number(Synonyms keys, double absent) const;

  /// After the section has been read: warns of skipped keys that look like slips, and of values that were not used.
  void note_doubts(Synonyms with_several_values, std::vector<std::string>& warnings) const;
  void note_misspelt_name(std::vector<std::string>& warnings) const;
};

inline constexpr Index max_model_bytes = Index{256} << 20;

std::vector<ParSection> read_sections(const std::filesystem::path& path);

}  // namespace startile::formats
