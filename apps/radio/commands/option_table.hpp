// The options of `image`, `predict` and `wsclean`, in one table that gives their parsers and their help.
#pragma once

#include <startile/apps/radio/commands/option_values.hpp>

namespace startile::cli {

struct RadioOption {
  /// WSClean's names with commas between them, and then a word for each value, as in "size W H". It is empty if WSClean
  /// has no such option. A `*` ends the start of many names.
  std::string_view wsclean;
  /// The flag of `image` and `predict`, and then its value if it has one, as in "--size N". It may be empty too.
  std::string_view native;
  std::string_view help;
  void (*set)(RadioSettings&, const Given&) = nullptr;
  std::string_view needs = {};            ///< The flag without which `image` refuses this one.
  std::string_view wsclean_default = {};  ///< `wsclean` sets this value first.
  std::string_view native_default = {};   ///< For the help: what `RadioSettings` starts with.

  [[nodiscard]] formats::Words wsclean_names() const;
  [[nodiscard]] formats::Words wsclean_values() const;
  /// Returns the flag under which `Arguments` has the value.
  [[nodiscard]] std::string native_flag() const;
};

struct OptionGroup {
  enum class Kind { for_both, for_image, for_predict, accepted, refused };

  std::string_view title;
  Kind kind;
  std::vector<RadioOption> options;
};

const std::vector<OptionGroup>& radio_option_table();

}  // namespace startile::cli
