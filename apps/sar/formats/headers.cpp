// The headers of ISCE and of ENVI, which lie beside a file of bare pixels.
#include <map>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/vrt.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

class EnviHeader {
 public:
  /// Keys are kept in lower case, with single spaces. A value in braces may span lines, and is kept without them.
  explicit EnviHeader(const fs::path& path) : place_{path} {
    TextFile file(path, 16 << 20);
    while (file.next()) {
      const Words sides = split_fields(file.line(), '=');
      if (sides.size() < 2 || sides[0].starts_with(';')) continue;
      std::string key;
      for (const std::string_view word : split_words(sides[0])) key += (key.empty() ? "" : " ") + lower_case(word);
      std::string value(sides[1]);
      if (value.starts_with('{')) {
        value = file.line().substr(file.line().find('{') + 1);
        while (file.line().find('}') == std::string_view::npos && file.next()) value.append(" ").append(file.line());
        value = std::string(split_fields(value, '}')[0]);
      }
      entries_.emplace(key, value);
    }
  }

  [[nodiscard]] FlatLayout layout() const {
    check_one_band(count("bands", 1), place_);
    const std::string type = std::to_string(count("data type"));
    const std::optional<Element> element = element_named(&ElementNames::envi, type);
    if (!element) place_.refuse("`data type` is " + type + ", and must be 4, 5, 6 or 9");
    if (count("byte order", 0) > 1) place_.refuse("`byte order` must be 0 or 1");
    if (count("file compression", 0) != 0) place_.refuse("`file compression` is set: unpack the data first");
    const std::endian order = count("byte order", 0) == 1 ? std::endian::big : std::endian::little;
    const Index lines = count("lines");
    const Index samples = count("samples");
    check_sides(lines, samples, place_);
    return {lines, samples, *element, order, {count("header offset", 0)}};
  }

  [[nodiscard]] Coding coding() const {
    Coding found;
    if (const auto mark = text("data ignore value")) found.add_mark(mark_in(*mark, "`data ignore value`", place_));
    if (const auto gain = text("data gain values")) found.scale = place_.number(*gain, "`data gain values`");
    if (const auto offset = text("data offset values")) found.offset = place_.number(*offset, "`data offset values`");
    return found;
  }

 private:
  [[nodiscard]] std::optional<std::string> text(const std::string& key) const {
    const auto [first, end] = entries_.equal_range(key);
    if (first == end) return std::nullopt;
    if (std::count(first, end, *first) != std::distance(first, end))
      place_.refuse('`' + key + "` is given twice, with different values");
    return first->second;
  }

  [[nodiscard]] Index count(const std::string& key, std::optional<Index> absent = {}) const {
    if (const auto value = text(key)) return place_.count(*value, '`' + key + '`');
    if (!absent) place_.refuse("it has no `" + key + '`');
    return *absent;
  }

  Place place_;
  std::multimap<std::string, std::string> entries_;
};

Index end_of(const FlatLayout& layout) { return layout.strips[0] + layout.lines * layout.samples * layout.pixel_step; }

RasterFile open_described(const fs::path& data, const FlatLayout& layout, const fs::path& header) {
  check_sides(layout.lines, layout.samples, {header});
  check_fit(data, header, layout.strips[0], end_of(layout), layout.lines, layout.pixel_step);
  return open_flat(data, layout, header);
}

/// Returns the layout in an ENVI header that the image is not read by, if it is sound and fits the file's length. Any
/// other such header is left over from an earlier image, or belongs to another file with the same stem.
std::optional<FlatLayout> fitting_layout(const fs::path& data, const std::optional<fs::path>& header) {
  if (!header) return std::nullopt;
  try {
    FlatLayout layout = EnviHeader(*header).layout();
    if (end_of(layout) == BinaryFile(data).size()) return layout;
    return std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

/// Returns null for a damaged file, which an image that has another header does not need.
std::unique_ptr<XmlFile> xml_if_sound(const fs::path& path) {
  try {
    return std::make_unique<XmlFile>(path);
  } catch (const InputError&) {
    return nullptr;
  }
}

}  // namespace

std::optional<fs::path> with_ending(const fs::path& path, const char* lower, const char* upper) {
  for (const char* ending : {lower, upper}) {
    if (is_present(path.string() + ending)) return path.string() + ending;
  }
  return std::nullopt;
}

Index envi_length(const fs::path& header) { return end_of(EnviHeader(header).layout()); }

void check_fit(const fs::path& data, const fs::path& header, Index start, Index end, Index lines, Index pixel_bytes) {
  const Index size = BinaryFile(data).size();
  if (size < end) {
    throw InputError(fmt::format("{} is truncated, or {} is not its header: it has {} bytes, and should have {}",
                                 data.string(), header.string(), size, end));
  }
  // A few bytes of padding are harmless, unless they would make every line longer by whole pixels.
  const Index excess = size - end;
  if (excess == 0 || (excess < (end - start) / lines && excess % (lines * pixel_bytes) != 0)) return;
  throw InputError(fmt::format("{} has {} bytes, but {} describes only {}: correct the size or type in that header",
                               data.string(), size, header.string(), end));
}

Coding declared_beside(const fs::path& data, bool is_complex_image, std::vector<fs::path>& files) {
  Coding all;
  for (const auto& [lower, upper, tag] :
       {std::tuple(".aux.xml", ".AUX.XML", "PAMRasterBand"), std::tuple(".vrt", ".VRT", "VRTRasterBand")}) {
    const std::optional<fs::path> header = with_ending(data, lower, upper);
    if (!header) continue;
    const std::unique_ptr<XmlFile> xml = xml_if_sound(files.emplace_back(*header));
    if (!xml) continue;
    const std::vector<XmlNode> bands = xml->root().children(tag);
    // A VRT with sources is an image of its own, and only a raw band is a header.
    if (bands.size() == 1 && (bands[0].tag() == "pamrasterband" || bands[0].child("SourceFilename")))
      all.add(coding_in(bands[0]));
  }
  const std::optional<fs::path> own = with_ending(data, ".hdr", ".HDR");
  const std::optional<fs::path> envi = own ? own : with_ending(fs::path(data).replace_extension(), ".hdr", ".HDR");
  if (!envi) return all;
  const std::optional<FlatLayout> layout = fitting_layout(data, envi);
  const Coding coding =
      layout && is_complex(layout->element) == is_complex_image ? EnviHeader(*envi).coding() : Coding{};
  all.add(coding);
  // Beside a.slc, an a.hdr that declares nothing may belong to the output `a`, which a second run must replace.
  if (own || coding != Coding{}) files.push_back(*envi);
  return all;
}

RasterFile open_isce(const fs::path& data, const fs::path& header) {
  const XmlFile xml(header);
  const XmlNode image = xml.root();
  const Place& place = image.place();
  const auto count = [&](const char* name, const char* absent) {
    return place.count(image.property(name, absent), fmt::format("`{}`", name));
  };
  check_one_band(count("number_bands", "1"), place);
  const std::string type = image.property("data_type");
  const std::optional<Element> element = element_named(&ElementNames::isce, type);
  if (!element)
    place.refuse("`data_type` is " + in_quotes(type) + ", and must be CFLOAT, CDOUBLE, CSHORT, FLOAT or DOUBLE");
  const std::string order = lower_case(image.property("byte_order", "l"));
  const bool is_big = order == "b" || order == "big";
  if (!is_big && order != "l" && order != "little")
    place.refuse("`byte_order` is " + in_quotes(order) + ", and must be l or b");
  const FlatLayout layout{count("length", nullptr), count("width", nullptr), *element,
                          is_big ? std::endian::big : std::endian::little};
  RasterFile file = open_described(data, layout, header);

  // Both headers fit the file if its sides were exchanged, say, and only one header was written anew.
  const std::optional<fs::path> envi = with_ending(data, ".hdr", ".HDR");
  const auto form = [](const FlatLayout& one) { return std::tuple(one.lines, one.samples, one.element, one.order); };
  if (const auto other = fitting_layout(data, envi); envi && other && form(*other) != form(layout))
    place.refuse(envi->string() + " gives another size, type or byte order for the same pixels: delete the wrong one");
  return file;
}

RasterFile open_envi(const fs::path& data, const fs::path& header) {
  const EnviHeader envi(header);
  RasterFile file = open_described(data, envi.layout(), header);
  file.coding = envi.coding();
  return file;
}

}  // namespace startile::formats
