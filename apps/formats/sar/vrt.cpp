// The two kinds of GDAL's virtual raster that ISCE writes. The rest go to GDAL.
#include <cmath>
#include <startile/apps/formats/sar/readers.hpp>
#include <startile/apps/formats/xml.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr int max_depth = 8;

fs::path source_path(const XmlNode& owner, const fs::path& vrt, bool is_relative_by_default) {
  const XmlNode node = owner.child("SourceFilename");
  if (node.text().empty()) owner.place().refuse("it has no `SourceFilename`");
  const std::string flag = lower_case(node.attribute("relativeToVRT"));
  const bool is_relative = flag.empty() ? is_relative_by_default : flag != "0" && flag != "false" && flag != "no";
  // Stacks link to a VRT from other folders, and its names count from where it really is.
  const fs::path folder = is_relative ? (fs::is_symlink(vrt) ? fs::canonical(vrt) : vrt).parent_path() : fs::path();
  // Spaces around a name are layout, unless a file has them.
  std::error_code ignored;
  const fs::path exact = folder / node.untrimmed_text();
  return fs::exists(exact, ignored) ? exact : folder / node.text();
}

std::optional<FlatLayout> raw_layout(const XmlNode& band, Index lines, Index samples, Element element) {
  const auto bytes = [&](const char* tag, Index absent) {
    const std::string text = band.child(tag).text();
    return text.empty() ? absent : text[0] == '-' ? -1 : band.place().count(text, fmt::format("`{}`", tag));
  };
  const std::string order = lower_case(band.child("ByteOrder").text());
  FlatLayout layout{
      lines, samples, element, order == "msb" ? std::endian::big : std::endian::little, {bytes("ImageOffset", 0)}};
  layout.pixel_step = bytes("PixelOffset", bytes_in(element));
  if (layout.pixel_step < bytes_in(element) || layout.pixel_step > 4096) return std::nullopt;
  layout.line_step = bytes("LineOffset", layout.pixel_step * samples);
  if (layout.line_step < 0 || layout.strips[0] < 0 || !(order.empty() || order == "lsb" || order == "msb"))
    return std::nullopt;
  return layout;
}

/// Nothing unless it is of whole pixels.
std::optional<Box> rectangle(const XmlNode& node) {
  Box box;
  for (const auto& [name, field] : {std::pair("xOff", &box.x), std::pair("yOff", &box.y), std::pair("xSize", &box.nx),
                                    std::pair("ySize", &box.ny)}) {
    const double value = to_number(node.attribute(name)).value_or(NAN);
    if (value != std::floor(value) || std::abs(value) > 1e9) return std::nullopt;
    *field = static_cast<Index>(value);
  }
  return box;
}

Box overlap(const Box& a, const Box& b) {
  const Index x = std::max(a.x, b.x);
  const Index y = std::max(a.y, b.y);
  return {x, y, std::max<Index>(0, std::min(a.x + a.nx, b.x + b.nx) - x),
          std::max<Index>(0, std::min(a.y + a.ny, b.y + b.ny) - y)};
}

/// An image of zeros, with `from` of the source at `to`.
sar::Raster placed(const sar::Raster& source, Index lines, Index samples, const Box& from, const Box& to) {
  const Index right = to.x - from.x;
  const Index down = to.y - from.y;
  const Box covered = overlap(to, {right, down, source.samples, source.lines});
  const Index width = sar::bytes_in(source.type);
  sar::Raster whole = source;
  whole.lines = lines;
  whole.samples = samples;
  whole.read = [=, read = source.read](const Box& box, void* memory) {
    const Box part = overlap(box, covered);
    auto* bytes = static_cast<std::byte*>(memory);
    if (part.size() > 0) read({part.x - right, part.y - down, part.nx, part.ny}, bytes);
    // Its rows arrive packed, and move to their places from the last to the first.
    Index end = box.size();
    for (Index y = part.ny - 1; y >= 0 && part.nx > 0; --y) {
      const Index at = (part.y - box.y + y) * box.nx + part.x - box.x;
      if (at != y * part.nx) std::memmove(bytes + at * width, bytes + y * part.nx * width, part.nx * width);
      std::memset(bytes + (at + part.nx) * width, 0, (end - at - part.nx) * width);
      end = at;
    }
    std::memset(bytes, 0, end * width);
  };
  return whole;
}

/// Whether a band of this type shows a source's values unchanged.
bool holds(Element band, sar::PixelType source) {
  return pixel_type_of(band) == source || (band == Element::float64 && source == sar::PixelType::float32) ||
         (pixel_type_of(band) == sar::PixelType::complex64 && source > sar::PixelType::complex64);
}

std::optional<RasterFile> open_simple(const XmlNode& band, const fs::path& path, Index lines, Index samples,
                                      Element element, const RasterChoice& choice, int depth) {
  const auto is_source = [](const XmlNode& node) { return node.tag().ends_with("source"); };
  const XmlNode source = band.child("SimpleSource");
  const std::optional<Box> from = rectangle(source.child("SrcRect"));
  const std::optional<Box> to = rectangle(source.child("DstRect"));
  const auto is_absent_or = [](const XmlNode& node, double value) { return !node || to_number(node.text()) == value; };
  if (std::ranges::count_if(band.children(), is_source) != 1 || !from || !to || from->nx != to->nx ||
      from->ny != to->ny || !is_absent_or(band.child("NoDataValue"), 0) ||
      !is_absent_or(source.child("SourceBand"), 1)) {
    return std::nullopt;
  }
  RasterFile file = open_nested(source_path(source, path, false), choice, depth + 1);
  if (!holds(element, file.raster.type)) return std::nullopt;
  file.raster = placed(file.raster, lines, samples, *from, *to);
  file.files.push_back(path);
  file.polarisation.clear();
  return file;
}

}  // namespace

RasterFile open_vrt(const fs::path& path, const RasterChoice& choice, int depth) {
  const XmlFile file(path);
  const XmlNode dataset = file.root();
  const Place& place = dataset.place();
  if (depth >= max_depth) place.refuse(fmt::format("VRTs are nested beyond the limit of {}", max_depth));
  if (dataset.tag() != "vrtdataset") place.refuse("it has no `VRTDataset`");
  check_one_band(std::ssize(dataset.children("VRTRasterBand")), place);
  const Index lines = place.count(dataset.attribute("rasterYSize"), "`rasterYSize`");
  const Index samples = place.count(dataset.attribute("rasterXSize"), "`rasterXSize`");
  check_sides(lines, samples, place);

  const XmlNode band = dataset.child("VRTRasterBand");
  const std::string kind = lower_case(band.attribute("subClass"));
  const std::optional<Element> element = element_named(&ElementNames::gdal, band.attribute("dataType"));
  if (element && kind == "vrtrawrasterband") {
    if (const auto layout = raw_layout(band, lines, samples, *element)) {
      const fs::path data = source_path(band, path, true);
      if (!data.string().starts_with("/vsi")) return open_flat(data, *layout, path);
    }
  } else if (element && (kind.empty() || kind == "vrtsourcedrasterband")) {
    if (auto simple = open_simple(band, path, lines, samples, *element, choice, depth)) return *simple;
  }
  return open_with_gdal(path, "it is more than a raw band or a plain copy of one source");
}

}  // namespace startile::formats
