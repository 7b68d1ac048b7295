#include <startile/apps/formats/xml.hpp>
#include <startile/apps/sar/formats/earlier_rasters.hpp>
#include <startile/apps/sar/formats/images.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

static_assert(std::endian::native == std::endian::little);

using Complex = std::complex<float>;

namespace {

template <class Value>
std::string property(std::string_view name, const Value& value, std::string_view indent = "  ") {
  return fmt::format("{0}<property name=\"{1}\">\n{0}  <value>{2}</value>\n{0}</property>\n", indent, name, value);
}

std::string coordinate(int number, Index size) {
  constexpr auto indent = "    ";
  return fmt::format(
      "  <component name=\"coordinate{}\">\n    <factorymodule>isceobj.Image</factorymodule>\n"
      "    <factoryname>createCoordinate</factoryname>\n{}{}{}{}  </component>\n",
      number, property("startingvalue", 0, indent), property("delta", 1, indent), property("size", size, indent),
      property("endingvalue", size, indent));
}

std::string isce_header(const std::string& name, const Shape& shape, const ElementNames& type, std::string_view kind) {
  return "<imageFile>\n" + property("access_mode", "read") + property("byte_order", "l") + coordinate(1, shape.nx) +
         coordinate(2, shape.ny) + property("data_type", type.isce) + property("extra_file_name", name + ".vrt") +
         property("file_name", name) + property("image_type", kind) + property("length", shape.ny) +
         property("number_bands", shape.nz) + property("scheme", shape.nz > 1 ? "BIL" : "BIP") +
         property("width", shape.nx) + property("xmax", shape.nx) + property("xmin", 0) + "</imageFile>\n";
}

std::string vrt_header(const std::string& name, const Shape& shape, const ElementNames& type) {
  const Index bytes = bytes_in(type.element);
  std::string text = fmt::format("<VRTDataset rasterXSize=\"{}\" rasterYSize=\"{}\">\n", shape.nx, shape.ny);
  for (Index band = 0; band < shape.nz; ++band) {
    text += fmt::format(R"(  <VRTRasterBand dataType="{}" band="{}" subClass="VRTRawRasterBand">
    <SourceFilename relativeToVRT="1">{}</SourceFilename>
    <ByteOrder>LSB</ByteOrder>
    <ImageOffset>{}</ImageOffset>
    <PixelOffset>{}</PixelOffset>
    <LineOffset>{}</LineOffset>
  </VRTRasterBand>
)",
                        type.gdal, band + 1, name, band * bytes * shape.nx, bytes, bytes * shape.nx * shape.nz);
  }
  return text + "</VRTDataset>\n";
}

std::string envi_header(const Shape& shape, const ElementNames& type) {
  return fmt::format(
      "ENVI\nsamples = {}\nlines = {}\nbands = {}\nheader offset = 0\nfile type = ENVI Standard\ndata type = {}\n"
      "interleave = {}\nbyte order = 0\n",
      shape.nx, shape.ny, shape.nz, type.envi, shape.nz > 1 ? "bil" : "bsq");
}

}  // namespace

template <class T>
FlatOutput<T>::FlatOutput(Outputs& outputs, const std::filesystem::path& path, const Shape& shape,
                          std::string_view kind)
    : file_(&outputs.create_shared(path, shape.size() * Index{sizeof(T)}, {},
                                   earlier_raster(shape.size() * Index{sizeof(T)}))),
      shape_(shape) {
  constexpr Element element = std::is_same_v<T, float>    ? Element::float32
                              : std::is_same_v<T, double> ? Element::float64
                                                          : Element::complex64;
  const ElementNames& type = element_names.at(static_cast<std::size_t>(element));
  const std::string name = xml_escaped(path.filename().string());
  for (const auto& [ending, text] :
       {std::pair(".xml", isce_header(name, shape, type, kind)), std::pair(".vrt", vrt_header(name, shape, type)),
        std::pair(".hdr", envi_header(shape, type))}) {
    if (OutputFile* header = outputs.create(path.string() + ending, earlier_header())) header->append(text);
  }
}

template <class T>
sar::Sink<T> FlatOutput<T>::sink(Index band) const {
  return {.write = [file = file_, width = shape_.nx * shape_.nz, first = shape_.nx * band](const Box& box, In<T> tile) {
    constexpr Index bytes = sizeof(T);
    const Index together = box.nx == width && tile.row_stride == width ? box.ny : 1;
    for (Index y = 0; y < box.ny; y += together)
      file->write_at(((box.y + y) * width + first + box.x) * bytes, tile.row(y), together * box.nx * bytes);
  }};
}

template <class T>
std::vector<T> FlatOutput<T>::read_lines(Index first, Index count) const {
  std::vector<T> lines(count * shape_.nx);
  file_->read_at(first * shape_.nx * Index{sizeof(T)}, lines.data(), std::ssize(lines) * Index{sizeof(T)});
  return lines;
}

template class FlatOutput<float>;
template class FlatOutput<double>;
template class FlatOutput<Complex>;

sar::InterferogramSinks SarImages::interferogram() const {
  return {fringes ? fringes->sink() : sar::Sink<Complex>(), coherence ? coherence->sink() : sar::Sink<float>()};
}

}  // namespace startile::formats
