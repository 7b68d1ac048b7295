// The two kinds of VRT that ISCE writes for a burst: a raw band, and a copy of one source. Reading them here spares a
// short job the loading of GDAL, lets all threads read at once, and keeps int16 pixels narrow. GDAL reads all others.
#include <cmath>
#include <startile/apps/sar/formats/vrt.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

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
  const XmlNode number = source.child("SourceBand");
  if (std::ranges::count_if(band.children(), is_source) != 1 || !from || !to || from->nx != to->nx ||
      from->ny != to->ny || (number && to_number(number.text()) != 1.0)) {
    return std::nullopt;
  }
  // Zeros stand for no data only in a complex image.
  const Box whole{0, 0, samples, lines};
  const XmlNode mark = band.child("NoDataValue");
  const bool may_leave_zeros = is_complex(element) || !mark || to_number(mark.text()) == 0.0;
  const XmlNode name = source.child("SourceFilename");
  if (!name) source.place().refuse("it has no `SourceFilename`");
  const fs::path found = source_path(name, path, false);
  if (is_gdal_name(found) && !found.string().starts_with("/vsi") && !DatasetName::of(found)) return std::nullopt;

  RasterFile file;
  try {
    file = open_nested(found, choice, depth + 1);
  } catch (const NotOneBand&) {
    return std::nullopt;
  }
  const sar::Raster& stored = file.raster;
  check_source_size(source, found, stored.lines, stored.samples);
  const Box moved{to->x - from->x, to->y - from->y, stored.samples, stored.lines};
  const bool is_covered = overlap(overlap(*to, moved), whole).size() == whole.size();
  if (!holds(element, stored.type) || !(is_covered || may_leave_zeros)) return std::nullopt;

  file.is_whole = file.is_whole && moved.x == 0 && moved.y == 0 && moved.nx == samples && moved.ny == lines;
  if (file.grid) {
    file.grid->x -= static_cast<double>(moved.x) * file.grid->x_step;
    file.grid->y -= static_cast<double>(moved.y) * file.grid->y_step;
  }
  file.raster = placed(stored, lines, samples, *from, *to);
  file.files.insert(file.files.end(), {found, path});
  return file;
}

std::optional<RasterFile> open_directly(const XmlNode& dataset, const fs::path& path, const RasterChoice& choice,
                                        int depth) {
  const Place& place = dataset.place();
  const Index lines = place.count(dataset.attribute("rasterYSize"), "`rasterYSize`");
  const Index samples = place.count(dataset.attribute("rasterXSize"), "`rasterXSize`");
  check_sides(lines, samples, place);
  const XmlNode band = dataset.child("VRTRasterBand");
  const std::string kind = lower_case(band.attribute("subClass"));
  const std::optional<Element> element = element_named(&ElementNames::gdal, band.attribute("dataType"));
  if (!element || dataset.child("MaskBand") || band.child("MaskBand")) return std::nullopt;
  if (kind.empty() || kind == "vrtsourcedrasterband")
    return open_simple(band, path, lines, samples, *element, choice, depth);
  if (kind != "vrtrawrasterband") return std::nullopt;

  const XmlNode name = band.child("SourceFilename");
  if (!name) place.refuse("it has no `SourceFilename`");
  const std::optional<FlatLayout> layout = raw_layout(band, lines, samples, *element);
  const fs::path data = source_path(name, path, true);
  if (!layout || data.string().starts_with("/vsi")) return std::nullopt;
  RasterFile file = open_flat(data, *layout, path);
  file.coding = declared_beside(data, is_complex(*element), file.files);
  return file;
}

}  // namespace

void check_vrt(const XmlNode& dataset, int depth) {
  const Place& place = dataset.place();
  if (depth >= max_vrt_depth) place.refuse(fmt::format("VRTs are nested beyond the limit of {}", max_vrt_depth));
  if (dataset.tag() != "vrtdataset") place.refuse("it has no `VRTDataset`");
}

Coding coding_in(const XmlNode& band) {
  const Place& place = band.place();
  Coding coding;
  if (const XmlNode mark = band.child("NoDataValue")) coding.add_mark(mark_in(mark.text(), "`NoDataValue`", place));
  if (const XmlNode scale = band.child("Scale")) coding.scale = place.number(scale.text(), "`Scale`");
  if (const XmlNode offset = band.child("Offset")) coding.offset = place.number(offset.text(), "`Offset`");
  return coding;
}

fs::path source_path(const XmlNode& name, const fs::path& vrt, bool is_relative_by_default) {
  if (name.text().empty()) name.place().refuse("its `SourceFilename` is empty");
  const std::string flag = lower_case(name.attribute("relativeToVRT"));
  const bool is_relative = flag.empty() ? is_relative_by_default : flag != "0" && flag != "false" && flag != "no";
  // Stacks link to a VRT from other folders, and its names count from where it really is.
  const fs::path folder = is_relative ? (fs::is_symlink(vrt) ? fs::canonical(vrt) : vrt).parent_path() : fs::path();
  // Spaces around a name are layout, unless a file has them.
  std::error_code ignored;
  for (const fs::path& path : {folder / name.untrimmed_text(), folder / name.text()}) {
    if (fs::exists(path, ignored)) return path;
  }
  if (std::optional<DatasetName> dataset = DatasetName::of(name.text()); dataset && !dataset->driver.empty()) {
    if (!is_gdal_name(dataset->file)) dataset->file = folder / dataset->file;
    return dataset->text();
  }
  return is_gdal_name(name.text()) ? fs::path(name.text()) : folder / name.text();
}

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

void check_source_size(const XmlNode& source, const std::string& name, Index lines, Index samples) {
  const XmlNode noted = source.child("SourceProperties");
  const auto side = [&](const char* attribute) { return to_number(noted.attribute(attribute)).value_or(0); };
  const Box taken = rectangle(source.child("SrcRect")).value_or(Box{});
  if ((taken.y + taken.ny > lines && side("RasterYSize") > static_cast<double>(lines)) ||
      (taken.x + taken.nx > samples && side("RasterXSize") > static_cast<double>(samples))) {
    source.place().refuse(fmt::format("it was written for a source of {} lines x {} samples, but {} is {} x {}",
                                      side("RasterYSize"), side("RasterXSize"), name, lines, samples));
  }
}

RasterFile open_vrt(const fs::path& path, const RasterChoice& choice, int depth) {
  const XmlFile xml(path);
  const XmlNode dataset = xml.root();
  check_vrt(dataset, depth);
  check_one_band(std::ssize(dataset.children("VRTRasterBand")), dataset.place());
  std::optional<RasterFile> file = open_directly(dataset, path, choice, depth);
  if (!file) return open_vrt_with_gdal(path, depth);
  Coding coding = coding_in(dataset.child("VRTRasterBand"));
  coding.add(file->coding);
  file->coding = coding;
  return std::move(*file);
}

}  // namespace startile::formats
