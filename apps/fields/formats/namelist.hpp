// Fortran namelists, as compilers write them and people type them.
#pragma once

#include <array>
#include <map>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

/// The values of one key in one group, in lower case and without quotes or padding.
struct Setting {
  static constexpr Index most_kept = 3;

  Place place;
  std::string key;                                           ///< In upper case, for messages.
  std::array<std::optional<std::string>, most_kept> values;  ///< Nothing for an element that is not set.
  Index count = 0;                                           ///< Up to the last element that is set.

  // Each accessor refuses a value of another type, or more elements than `elements`. It gives nothing if none is set.
  [[nodiscard]] std::optional<std::string> text(int element = 0, int elements = 1) const;
  [[nodiscard]] std::optional<double> number(int element = 0, int elements = 1) const;
  [[nodiscard]] std::optional<bool> logical(int element = 0, int elements = 1) const;
};

struct NamelistGroup {
  std::string name;  ///< The names of groups and keys are in lower case.
  std::map<std::string, Setting> settings = {};
};

/// In the file's order. It refuses a file that has no group, or that ends inside one.
std::vector<NamelistGroup> read_namelists(const std::filesystem::path& path);

}  // namespace startile::formats
