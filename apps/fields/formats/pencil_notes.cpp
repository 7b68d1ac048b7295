// The Pencil Code's dim.dat and index.pro.
#include <fmt/format.h>

#include <startile/apps/fields/formats/pencil.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

bool is_name(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; });
}

}  // namespace

PencilDimensions read_pencil_dimensions(const Reading& reading, const fs::path& path) {
  TextFile file(path, max_note_bytes);
  reading.files.notes.push_back(path);
  const auto line = [&](std::size_t least, const char* what) {
    Words words;
    while (words.empty() && file.next()) words = split_words(file.line());
    if (words.size() < least) file.place().refuse(fmt::format("it should have {} here", what));
    return words;
  };
  const auto triple = [&](const Words& words, const char* what) {
    return on_each_axis([&](int a) { return file.place().count(words[a], what); });
  };
  PencilDimensions dimensions;
  const Words first = line(5, "mx, my, mz, mvar and maux");
  dimensions.shape = triple(first, "a size");
  dimensions.evolved = file.place().count(first[3], "mvar");
  dimensions.auxiliary = file.place().count(first[4], "maux");
  if (dimensions.evolved + dimensions.auxiliary > max_fields)
    file.place().refuse(fmt::format("it has more than {} slots", max_fields));
  const std::string precision = lower_case(line(1, "S or D")[0]);
  if (precision != "s" && precision != "d")
    file.place().refuse("the precision is " + in_quotes(precision) + ", and must be S or D");
  dimensions.precision = precision == "s" ? fields::Precision::float32 : fields::Precision::float64;
  dimensions.ghosts = triple(line(3, "three numbers of ghost layers"), "a number of ghost layers");
  dimensions.place = triple(line(3, "three numbers of processes"), "a number of processes");
  if (std::ranges::max(dimensions.place) > max_blocks)
    file.place().refuse(fmt::format("there are more than {} processes", max_blocks));
  return dimensions;
}

std::vector<std::string> read_pencil_names(const Reading& reading, const fs::path& data, Index slots) {
  std::vector<std::string> names(slots);
  if (const fs::path path = data / "index.pro"; reading.look_for(path)) {
    for (TextFile file(path, max_note_bytes); file.next();) {
      const Words sides = split_fields(file.line().substr(0, file.line().find(';')), '=');
      const std::string left = lower_case(sides[0]);
      const Index slot = sides.size() == 2 ? whole_number(sides[1]).value_or(0) : 0;
      if (slot < 1 || slot > slots || !is_name(left) || left.size() < 2 || left[0] != 'i' || left[1] == '_') continue;
      // A vector's name and its first component's have the same slot.
      if (left.ends_with('x') || !lower_case(names[slot - 1]).ends_with('x')) names[slot - 1] = sides[0].substr(1);
    }
  }
  for (Index n = 0; n < slots; ++n) {
    if (names[n].empty()) names[n] = fmt::format("f{}", n + 1);
  }
  return names;
}

}  // namespace startile::formats
