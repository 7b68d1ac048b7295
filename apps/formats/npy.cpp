#include <map>
#include <startile/apps/formats/npy.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::formats {

namespace {

constexpr Index max_header_bytes = 1 << 16;

/// What follows a key of the header's Python dictionary, from `opening` up to `closing`.
std::string_view entry(std::string_view header, const std::string& key, char opening, const char* closing,
                       const Place& place) {
  const std::size_t start = header.find(opening, header.find(':', header.find('\'' + key + '\'')));
  if (start == std::string_view::npos) place.refuse(fmt::format("its header has no `{}`", key));
  return header.substr(start + 1, header.find_first_of(closing, start + 1) - start - 1);
}

}  // namespace

NpyHeader read_npy_header(const BinaryFile& file, bool takes_complex) {
  const Place place{file.name()};
  const bool is_first_version = file.value_at<char>(6, std::endian::little) == 1;
  const Index start = is_first_version ? 10 : 12;
  const Index length = is_first_version ? file.value_at<std::uint16_t>(8, std::endian::little)
                                        : file.value_at<std::uint32_t>(8, std::endian::little);
  if (length > max_header_bytes) place.refuse("its header is larger than the limit of 64 KiB");
  file.require(static_cast<double>(start + length));
  std::string text = file.start(start + length).substr(start);
  std::replace(text.begin(), text.end(), '"', '\'');

  const Words order = split_words(entry(text, "fortran_order", ':', ",}", place));
  if (order != Words{"False"} && order != Words{"True"}) place.refuse("its `fortran_order` is neither True nor False");
  const std::map<std::string_view, Element> elements{
      {"f4", Element::float32}, {"f8", Element::float64}, {"c8", Element::complex64}, {"c16", Element::complex128}};
  const std::string_view type = entry(text, "descr", '\'', "'", place);
  const auto element = type.empty() ? elements.end() : elements.find(type.substr(1));
  if (element == elements.end() || (is_complex(element->second) && !takes_complex)) {
    place.refuse("its dtype is " + in_quotes(type) + ", and must be " +
                 (takes_complex ? "float32, float64, complex64 or complex128" : "float32 or float64"));
  }

  NpyHeader header{
      {}, element->second, type[0] == '>' ? std::endian::big : std::endian::little, start + length, order[0] == "True"};
  for (std::string_view side : split_fields(entry(text, "shape", '(', ")", place), ',')) {
    if (side.ends_with('L')) side.remove_suffix(1);
    if (!side.empty()) header.shape.push_back(place.count(side, "a side of its shape"));
  }
  return header;
}

void check_npy_length(const BinaryFile& file, const NpyHeader& header) {
  Index bytes = bytes_in(header.element);
  for (const Index side : header.shape) bytes *= side;
  const Index end = header.offset + bytes;
  file.require(static_cast<double>(end));
  if (file.size() - end < bytes_in(header.element)) return;
  Place{file.name()}.refuse(fmt::format(
      "it has {} bytes after the array that its header describes, which would be left out: save one array to a file",
      file.size() - end));
}

}  // namespace startile::formats
