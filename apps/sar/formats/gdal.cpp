// Rasters that GDAL opens. Their pixels are read directly wherever GDAL says that they lie uncompressed in a file.
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/gdal.hpp>
#include <startile/apps/sar/formats/readers.hpp>
#include <startile/runtime/detail/system/open_files.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

const detail::SharedLibrary& gdal_module() {
  static const detail::SharedLibrary library({"$ORIGIN/libstartile_gdal.so", "libstartile_gdal.so"});
  return library;
}

}  // namespace

ZipReader zip_reader() {
  ZipReader reader{};
  gdal_module().find<decltype(startile_gdal_zips)>("startile_gdal_zips")(&reader);
  return reader;
}

fs::path file_behind(std::string name) {
  if (const std::optional<DatasetName> dataset = DatasetName::of(name)) name = dataset->file;
  if (!name.starts_with("/vsi")) return name;
  std::erase_if(name, [](char c) { return c == '{' || c == '}'; });
  fs::path path = name.substr(name.find('/', 1) + 1);
  std::error_code ignored;
  while (path.has_relative_path() && !fs::is_regular_file(path, ignored)) path = path.parent_path();
  return path.has_relative_path() ? path : fs::path(name);
}

bool is_gdal_name(const std::string& name) {
  const std::size_t end = name.find_first_of(":/.");
  return name.starts_with("/vsi") || (end != std::string::npos && name[end] == ':' && !is_present(name));
}

std::shared_ptr<GdalBand> open_gdal_band(const std::string& name, Index number, const std::string& context,
                                         bool is_map) {
  const detail::SharedLibrary& library = gdal_module();
  std::shared_ptr<GdalBand> band;
  try {
    library.find<decltype(startile_open_gdal)>("startile_open_gdal")(name.c_str(), narrow(number), is_map, &band);
  } catch (const InputError& error) {
    detail::check_open_files(name, error.what());
    Place{name}.refuse(fmt::format("{}GDAL cannot open it: {}", context, on_one_line(error.what())));
  }
  // GDAL reads zeros beyond the end of some raw files.
  if (const std::optional<GdalBand::Raw>& raw = band->raw; raw && raw->file_bytes && is_present(raw->file))
    check_fit(raw->file, band->files.back(), raw->strips[0], *raw->file_bytes, band->lines, raw->pixel_step);
  return band;
}

Index GdalCacheLimit::operator()(Index bytes) const {
  band->limit_memory(bytes);
  return bytes;
}

RasterFile open_with_gdal(const std::string& name, const std::string& context) {
  const std::shared_ptr<GdalBand> band = open_gdal_band(name, 1, context);
  check_one_band(band->bands, {name});
  check_sides(band->lines, band->samples, {name});
  RasterFile file;
  if (const std::optional<GdalBand::Raw>& raw = band->raw; raw && raw->element && is_present(raw->file)) {
    file = open_flat(raw->file,
                     {band->lines, band->samples, *raw->element, raw->order, raw->strips, raw->strip_lines,
                      raw->pixel_step, raw->line_step},
                     name);
  } else {
    file.raster = {name, band->lines, band->samples, pixel_type_of(band->element)};
    file.raster.band_lines = std::clamp<Index>(band->block_lines, 1, 1024);
    file.raster.read = [band](const Box& box, void* to) { band->read(box, to); };
    file.limit_memory = GdalCacheLimit{band};
  }
  file.coding = band->coding;
  file.grid = band->grid;
  for (const std::string& part : band->files) file.files.push_back(file_behind(part));
  return file;
}

}  // namespace startile::formats
