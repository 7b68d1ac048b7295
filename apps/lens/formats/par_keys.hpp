// The sections and keys that Lenstool knows, with their synonyms.
#pragma once

#include <startile/apps/formats/text.hpp>

namespace startile::formats {

enum class ParUse {
  number,       ///< A key with one value.
  read,         ///< A section whose keys are listed, or a key with several values.
  fitting,      ///< Only a likelihood or a fit reads it.
  passed_over,  ///< Cannot change our results.
  unsupported   ///< Changes the lens in Lenstool, in a way that we lack.
};

struct ParWord {
  std::string_view name;  ///< The usual spelling, which stands for all its synonyms.
  ParUse use;
};

/// Looks up a section's name, in any case.
std::optional<ParWord> known_section(std::string_view spelling);
/// Looks up a key of the section with this usual name, in any case.
std::optional<ParWord> known_key(std::string_view section, std::string_view spelling);

/// Whether an unknown key may be passed over. The sections `runmode`, `image` and `grid` mostly steer Lenstool's own
/// runs, and gain keys with each version. There a key is refused only if it could be a misspelt or misplaced one that
/// changes our results.
bool is_harmless_unknown(std::string_view section, std::string_view spelling);

/// Whether an unknown key could be a misspelt one that a likelihood or a fit reads.
bool resembles_fitting_key(std::string_view section, std::string_view spelling);

/// Returns the end of a refusal of an unknown word, with the known one that it resembles, if any. With an empty
/// `section`, the word is a section's name.
std::string advice_on_unknown(std::string_view section, std::string_view spelling);

}  // namespace startile::formats
