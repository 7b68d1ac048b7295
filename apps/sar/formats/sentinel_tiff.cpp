// Sentinel-1's measurement files: one image of complex int16, in uncompressed strips. A stack reads one for every
// burst, and loading GDAL would slow each of those short jobs. GDAL reads all other TIFFs.
#include <map>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

namespace {

enum Tag {
  width = 256,
  length = 257,
  bits_per_sample = 258,
  compression = 259,
  strip_offsets = 273,
  samples_per_pixel = 277,
  rows_per_strip = 278,
  tile_width = 322,
  sample_format = 339,
  gdal_metadata = 42112,
  gdal_no_data = 42113
};

/// The first image's tags.
class Directory {
 public:
  explicit Directory(const std::filesystem::path& path)
      : file_(path),
        order_(file_.start(1) == "M" ? std::endian::big : std::endian::little),
        word_(whole_at(2, 2) == 43 ? 8 : 4) {
    const Index start = whole_at(word_, word_);
    const Index count_bytes = word_ == 8 ? 8 : 2;
    const Index count = whole_at(start, count_bytes);
    if (count > 4096) Place{file_.name()}.refuse("it has more than the limit of 4096 tags");
    for (Index n = 0; n < count; ++n) {
      const Index at = start + count_bytes + n * (4 + 2 * word_);
      entries_[whole_at(at, 2)] = at;
    }
    is_last_ = whole_at(start + count_bytes + count * (4 + 2 * word_), word_) == 0;
  }

  [[nodiscard]] std::endian order() const { return order_; }
  [[nodiscard]] bool is_last() const { return is_last_; }
  [[nodiscard]] bool has(Tag tag) const { return entries_.contains(tag); }
  [[nodiscard]] Index first(Tag tag, Index absent) const { return entries_.contains(tag) ? values(tag, 1)[0] : absent; }

  /// The first `count` of a tag's values.
  [[nodiscard]] std::vector<Index> values(Tag tag, Index count) const {
    const auto entry = entries_.find(tag);
    const Index stored = entry == entries_.end() ? 0 : whole_at(entry->second + 4, word_);
    const Index type = stored == 0 ? 0 : whole_at(entry->second + 2, 2);
    const Index bytes = type == 3 ? 2 : type == 4 ? 4 : type == 16 ? 8 : 0;
    if (stored < count || bytes == 0) Place{file_.name()}.refuse(fmt::format("its TIFF tag {} is damaged", int{tag}));
    const Index field = entry->second + 4 + word_;
    const Index start = stored * bytes <= word_ ? field : whole_at(field, word_);
    std::vector<Index> all(count);
    for (Index n = 0; n < count; ++n) all[n] = whole_at(start + n * bytes, bytes);
    return all;
  }

 private:
  [[nodiscard]] Index whole_at(Index at, Index bytes) const {
    if (bytes == 2) return file_.value_at<std::uint16_t>(at, order_);
    if (bytes == 4) return file_.value_at<std::uint32_t>(at, order_);
    return static_cast<Index>(std::min(file_.value_at<std::uint64_t>(at, order_), std::uint64_t{1} << 56));
  }

  BinaryFile file_;
  std::endian order_;
  Index word_;
  std::map<Index, Index> entries_;
  bool is_last_ = false;
};

}  // namespace

std::optional<RasterFile> open_sentinel_tiff(const std::filesystem::path& path) {
  constexpr Index complex_integers = 5;
  const Directory tags(path);
  const bool has_strips_of_pairs = tags.first(sample_format, 1) == complex_integers &&
                                   tags.first(bits_per_sample, 1) == 32 && tags.first(samples_per_pixel, 1) == 1 &&
                                   tags.first(compression, 1) == 1 && !tags.has(tile_width);
  const bool may_declare_more =
      tags.has(gdal_metadata) || tags.has(gdal_no_data) || !tags.is_last() || is_present(path.string() + ".msk");
  if (!has_strips_of_pairs || may_declare_more) return std::nullopt;
  FlatLayout layout{tags.first(length, 0), tags.first(width, 0), Element::complex_int16, tags.order()};
  check_sides(layout.lines, layout.samples, {path});
  layout.strip_lines = std::clamp<Index>(tags.first(rows_per_strip, layout.lines), 1, layout.lines);
  layout.strips = tags.values(strip_offsets, ceil_div(layout.lines, layout.strip_lines));
  if (std::ranges::count(layout.strips, 0) > 0) return std::nullopt;
  return open_flat(path, layout, path);
}

}  // namespace startile::formats
