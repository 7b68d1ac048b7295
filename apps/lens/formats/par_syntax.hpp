// The sections and keys of a Lenstool .par file, without their meaning.
#pragma once

#include <initializer_list>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// Keys by their usual names, as par_keys.cpp spells them. Each name stands for all its synonyms.
using KeyNames = std::initializer_list<std::string_view>;

/// One line of a section.
struct ParEntry {
  Place place;
  std::string label;  ///< The key for messages: its usual name, and the spelling in the file if that differs.
  std::vector<std::string> values;

  [[nodiscard]] double number(std::size_t position = 0) const;
  [[nodiscard]] double not_negative() const;
  /// Returns the file that the values after the first name, relative to the model's folder. Refuses one that is absent.
  [[nodiscard]] std::filesystem::path named_file() const;
  [[noreturn]] void refuse(std::string_view why) const { place.refuse(label + ' ' + std::string(why)); }
};

struct ParSection {
  struct Line {
    Index number;
    std::string_view
        name;  ///< The key's usual name. It is empty for an unknown key, and in a section whose keys are not listed.
    std::string key;  ///< The key as the file spells it.
    std::vector<std::string> values;
  };
  std::string name;   ///< In English and lower case.
  std::string label;  ///< The word after the section's name, if any.
  Place place;
  std::vector<Line> lines;
  std::string opener = {};  ///< The first word, as the file spells it.

  [[nodiscard]] ParEntry entry_of(const Line& line) const;
  /// Returns the last line with one of these keys.
  [[nodiscard]] std::optional<ParEntry> find(KeyNames keys) const;
  [[nodiscard]] ParEntry require(KeyNames keys) const;
  [[nodiscard]] double number(KeyNames keys, double absent) const;
};

struct ParText {
  std::vector<ParSection> sections;
  bool has_finish = false;
  std::optional<Place> halo_after_finish;  ///< The first `potential` or `potfile` below `fini`, which is not read.
  bool is_fit_result = false;  ///< Whether the file starts with the chi2 that Lenstool writes above a fitted model.
};

inline constexpr Index max_model_bytes = Index{256} << 20;

/// Refuses a section with no `end`, any section or key that Lenstool lacks, and a second value where one is taken.
ParText read_sections(const std::filesystem::path& path);

}  // namespace startile::formats
