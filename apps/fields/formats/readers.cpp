#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/fields/formats/readers.hpp>

namespace startile::formats {

void Reading::warn(const std::string& warning) const {
  if (std::ranges::count(files.warnings, warning) == 0) files.warnings.push_back(warning);
}

bool Reading::look_for(const std::filesystem::path& path) const { return is_present(files.notes.emplace_back(path)); }

void Reading::check_ghosts(const Triple& own, const std::string& source) const {
  if (options.ghosts.value_or(own) == own) return;
  throw InputError(fmt::format("{} is {}, but {} has {}: leave it out", parameter("ghost"),
                               fmt::join(options.ghosts.value_or(own), ","), source, fmt::join(own, ",")));
}

Triple interior_of(const Triple& shape, const Triple& ghosts, const std::string& source, bool ghosts_are_given) {
  if (std::ranges::min(shape) < 1 || std::ranges::max(shape) > fields::max_side ||
      shape[0] * shape[1] > fields::max_cells / shape[2]) {
    Place{source}.refuse(fmt::format("it has {} cells; each side must be from 1 to 2^30, and all at most 2^44",
                                     fmt::join(shape, " x ")));
  }
  const Triple size = on_each_axis([&](int a) { return shape[a] - 2 * ghosts[a]; });
  if (std::ranges::min(size) > 0 && std::ranges::min(ghosts) >= 0) return size;
  Place{source}.refuse(fmt::format("{} {} leaves none of its {} cells",
                                   ghosts_are_given ? parameter("ghost") : "its ghost width", fmt::join(ghosts, ","),
                                   fmt::join(shape, " x ")));
}

void check_length(const BinaryFile& file, Index bytes, const std::string& why) {
  if (file.size() == bytes) return;
  throw InputError(fmt::format("{} is {}: it has {} bytes, and by {} should have {}", file.name(),
                               file.size() < bytes ? "truncated" : "too long", file.size(), why, bytes));
}

std::optional<Index> whole_number(std::string_view word) {
  if (word.empty() || word.size() > 18 || word.find_first_not_of("0123456789") != std::string_view::npos) return {};
  return std::stoll(std::string(word));
}

ArrayAxes::ArrayAxes(std::span<const Index> sides, std::span<const Index> steps, bool x_comes_first)
    : shape(on_each_axis([&](int a) { return sides[x_comes_first ? a : 2 - a]; })),
      strides(on_each_axis([&](int a) { return steps[x_comes_first ? a : 2 - a]; })) {}

}  // namespace startile::formats
