#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/npy.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

RasterFile open_npy(const fs::path& path) {
  const BinaryFile file(path);
  const NpyHeader header = read_npy_header(file, true);
  if (header.is_fortran_order) Place{path}.refuse("it is in Fortran order: save numpy.ascontiguousarray of it");
  if (header.shape.size() != 2)
    Place{path}.refuse(fmt::format("it has {} dimensions, and an image of one band has 2", header.shape.size()));
  check_sides(header.shape[0], header.shape[1], {path});
  check_npy_length(file, header);
  return open_flat(path, {header.shape[0], header.shape[1], header.element, header.order, {header.offset}}, path);
}

bool is_tiff(std::string_view start) {
  return std::ranges::any_of(std::array{"II*\0", "MM\0*", "II+\0", "MM\0+"},
                             [&](const char* magic) { return start.starts_with(std::string_view(magic, 4)); });
}

/// `path` is the name that was given, which is `data` or its ISCE header.
RasterFile open_file(const fs::path& path, const fs::path& data, const std::optional<fs::path>& vrt,
                     const RasterChoice& choice, int depth) {
  const std::string start = BinaryFile(data).start(6);
  if (start == npy_magic) return open_npy(data);
  if (is_tiff(start)) {
    std::optional<RasterFile> measurement = open_sentinel_tiff(data);
    return measurement ? std::move(*measurement) : open_with_gdal(data);
  }
  if (is_hdf5(data)) return open_hdf5_image(data, "", choice);
  if (data != path && is_present(path)) return open_isce(data, path);
  if (const auto header = with_ending(data, ".xml", ".XML")) return open_isce(data, *header);
  if (vrt) return open_vrt(*vrt, choice, depth);
  for (const fs::path& stem : {data, fs::path(data).replace_extension()}) {
    const auto header = with_ending(stem, ".hdr", ".HDR");
    if (header == data) Place{path}.refuse("it is a header: name the file of pixels that it describes");
    if (header) return open_envi(data, *header);
  }
  return open_with_gdal(data, "it has no header (.xml, .vrt or .hdr) beside it, and ");
}

/// Makes the raster give the values that its stored numbers stand for.
void apply_coding(RasterFile& file) {
  sar::Raster& raster = file.raster;
  const Element stored = element_of(raster.type);
  if (!needs_decoding(file.coding, stored)) return;
  if (is_complex(stored) && file.coding.offset != 0)
    Place{raster.name}.refuse("it declares an offset to add, which has no one meaning for complex pixels");
  if (stored == Element::complex_float16)
    Place{raster.name}.refuse("a header declares a scale or a no-data value for half floats: store them as float32");
  raster.type = pixel_type_of(decoded_element(file.coding, stored));
  raster.read = [read = std::move(raster.read), coding = file.coding, stored](const Box& box, void* to) {
    read(box, to);
    decode(coding, stored, to, box.size());
  };
}

}  // namespace

RasterFile open_nested(const fs::path& path, const RasterChoice& choice, int depth) {
  if (const std::optional<DatasetName> name = DatasetName::of(path); name && !is_gdal_name(name->file)) {
    if (is_hdf5(name->file)) return open_hdf5_image(name->file, name->dataset, choice);
    if (name->driver.empty())
      Place{name->file}.refuse("it is not an HDF5 file, so it has no dataset " + in_quotes(name->dataset));
  }
  const std::string extension = lower_case(path.extension().string());
  const fs::path data = extension == ".xml" ? fs::path(path).replace_extension() : path;
  // A VRT's source is never that VRT.
  const auto vrt = depth == 0 ? with_ending(data, ".vrt", ".VRT") : std::nullopt;
  if (vrt && !is_present(data)) return open_vrt(*vrt, choice, depth);
  if (is_gdal_name(path)) return open_with_gdal(path);
  if (extension == ".vrt") return open_vrt(path, choice, depth);
  RasterFile file = open_file(path, data, vrt, choice, depth);
  file.coding.add(declared_beside(data, is_complex(element_of(file.raster.type)), file.files));
  return file;
}

RasterFile open_raster(const fs::path& path, const RasterChoice& choice) {
  RasterFile file = open_nested(path, choice, 0);
  file.raster.name = path;
  file.files.insert(file.files.begin(), path);
  apply_coding(file);
  return file;
}

void check_same_grid(const RasterFile& first, const RasterFile& second) {
  if (!first.grid || !second.grid) return;
  const MapGrid& a = *first.grid;
  const MapGrid& b = *second.grid;
  if (a.epsg > 0 && b.epsg > 0 && a.epsg != b.epsg) {
    throw InputError(fmt::format("{} is in the projection EPSG:{}, but {} in EPSG:{}: geocode them to one grid",
                                 first.raster.name, a.epsg, second.raster.name, b.epsg));
  }
  const auto agree = [](double shift, double step, double other_step, Index count) {
    constexpr double tolerance_pixels = 0.01;
    const double last_shift = shift + (other_step - step) * static_cast<double>(count - 1);
    return std::max(std::abs(shift), std::abs(last_shift)) <= tolerance_pixels * std::abs(step);
  };
  if (agree(b.x - a.x, a.x_step, b.x_step, first.raster.samples) &&
      agree(b.y - a.y, a.y_step, b.y_step, first.raster.lines))
    return;
  throw InputError(
      fmt::format("{} starts at ({}, {}) with steps of ({}, {}), but {} at ({}, {}) with ({}, {}): crop or geocode "
                  "them to one grid",
                  first.raster.name, a.x, a.y, a.x_step, a.y_step, second.raster.name, b.x, b.y, b.x_step, b.y_step));
}

}  // namespace startile::formats
