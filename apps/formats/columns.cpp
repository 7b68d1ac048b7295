#include <algorithm>
#include <startile/apps/formats/columns.hpp>

namespace startile::formats {

Words columns_of(std::string_view line, char& separator) {
  Words words = split_words(line);
  if (words.empty()) return words;
  if (separator == '\0' && !to_number(words[0])) {
    for (const char candidate : {'\t', ',', ';'}) {
      // Tabs may be there to align the columns, and then they come in runs.
      const bool aligns = candidate == '\t' && (line.starts_with('\t') || line.find("\t\t") != std::string_view::npos ||
                                                split_fields(line, '\t').size() != words.size());
      if (line.find(candidate) != std::string_view::npos && !aligns) separator = candidate;
    }
  }
  if (separator != '\0' && line.find(separator) != std::string_view::npos) words = split_fields(line, separator);
  for (std::string_view& word : words) {
    if (word.size() > 1 && word.starts_with('"') && word.ends_with('"')) word = word.substr(1, word.size() - 2);
  }
  if (std::all_of(words.begin(), words.end(), [](std::string_view field) { return field.empty(); })) words.clear();
  return words;
}

std::optional<Layout> layout_of(const Words& heading, bool in_degrees) {
  const auto column = [&](std::initializer_list<std::string_view> names) -> std::optional<std::size_t> {
    for (const std::string_view name : names) {
      for (std::size_t c = 0; c < heading.size(); ++c) {
        if (lower_case(heading[c]) == name) return c;
      }
    }
    return std::nullopt;
  };
  for (const bool degrees : {in_degrees, !in_degrees}) {
    const auto x = degrees ? column({"ra", "raj2000", "ra_deg", "radeg"}) : column({"x", "x_arcsec"});
    const auto y = degrees ? column({"dec", "dej2000", "decj2000", "dec_deg", "dedeg"}) : column({"y", "y_arcsec"});
    if (x && y) return Layout{degrees, *x, *y, column({"zs", "z", "redshift"}), column({"id", "name"})};
  }
  return std::nullopt;
}

}  // namespace startile::formats
