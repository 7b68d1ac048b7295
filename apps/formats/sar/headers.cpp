// The headers of ISCE and of ENVI, which lie beside a file of bare pixels.
#include <map>
#include <startile/apps/formats/sar/readers.hpp>
#include <startile/apps/formats/xml.hpp>

namespace startile::formats {

namespace {

/// Keys are in lower case, with single spaces. A value in braces may span lines, and is skipped.
std::multimap<std::string, std::string> envi_entries(const std::filesystem::path& header) {
  TextFile file(header, 16 << 20);
  std::multimap<std::string, std::string> entries;
  for (bool in_braces = false; file.next();) {
    const std::string_view line = file.line();
    const Words sides = split_fields(line, '=');
    if (!in_braces && (sides.size() < 2 || sides[0].starts_with(';'))) continue;
    if (in_braces || sides[1].starts_with('{')) {
      in_braces = line.find('}') == std::string_view::npos;
      continue;
    }
    std::string key;
    for (const std::string_view word : split_words(sides[0])) key += (key.empty() ? "" : " ") + lower_case(word);
    entries.emplace(key, sides[1]);
  }
  return entries;
}

/// A file that is too long has usually been replaced since its header was written.
RasterFile open_described(const std::filesystem::path& data, const FlatLayout& layout,
                          const std::filesystem::path& header) {
  RasterFile file = open_flat(data, layout, header);
  const Index described = layout.strips[0] + layout.lines * layout.samples * layout.pixel_step;
  if (const Index size = BinaryFile(data).size(); size > described) {
    file.warnings = {fmt::format("{} has {} bytes, and {} describes only {}: is that its header?", data.string(), size,
                                 header.string(), described)};
  }
  return file;
}

}  // namespace

RasterFile open_isce(const std::filesystem::path& data, const std::filesystem::path& header) {
  const XmlFile file(header);
  const XmlNode image = file.root();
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
  return open_described(
      data,
      {count("length", nullptr), count("width", nullptr), *element, is_big ? std::endian::big : std::endian::little},
      header);
}

RasterFile open_envi(const std::filesystem::path& data, const std::filesystem::path& header) {
  const Place place{header};
  const std::multimap<std::string, std::string> entries = envi_entries(header);
  const auto count = [&](const std::string& key, std::optional<Index> absent = {}) {
    const auto [first, end] = entries.equal_range(key);
    if (first != end && std::count(first, end, *first) != std::distance(first, end))
      place.refuse('`' + key + "` is given twice, with different values");
    if (first != end) return place.count(first->second, '`' + key + '`');
    if (!absent) place.refuse("it has no `" + key + '`');
    return *absent;
  };
  check_one_band(count("bands", 1), place);
  const std::string type = std::to_string(count("data type"));
  const std::optional<Element> element = element_named(&ElementNames::envi, type);
  if (!element) place.refuse("`data type` is " + type + ", and must be 4, 5, 6 or 9");
  if (count("byte order", 0) > 1) place.refuse("`byte order` must be 0 or 1");
  if (count("file compression", 0) != 0) place.refuse("`file compression` is set: unpack the data first");
  const std::endian order = count("byte order", 0) == 1 ? std::endian::big : std::endian::little;
  return open_described(data, {count("lines"), count("samples"), *element, order, {count("header offset", 0)}}, header);
}

}  // namespace startile::formats
