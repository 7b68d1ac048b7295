// Checks on the sources of a VRT that GDAL will read. GDAL does not compare a source with its header, and copies a
// source's no-data values as if they were data.
#include <map>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/gdal.hpp>
#include <startile/apps/sar/formats/vrt.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr Index max_sources = 100000;

struct Summary {
  Coding coding = {};
  Index lines = 0;
  Index samples = 0;
  Index sources = 1;  ///< How many files a read of all its pixels may open, counting repeats.
};

/// Returns the length that a raw band's file must have. GDAL reads zeros beyond the end of a shorter one.
double end_of_raw_band(const XmlNode& band, Index lines, Index samples, bool is_complex) {
  // A type's name ends in the bits of one part, as in CInt16. Byte has none.
  const std::string type = band.attribute("dataType");
  const double bits = to_number(type.substr(std::min(type.size(), type.find_first_of("123456789")))).value_or(8);
  const double width = bits / 8 * (is_complex ? 2 : 1);
  const auto bytes = [&](const char* tag, double absent) { return to_number(band.child(tag).text()).value_or(absent); };
  const double pixel_step = bytes("PixelOffset", width);
  const double line_step = bytes("LineOffset", pixel_step * static_cast<double>(samples));
  return bytes("ImageOffset", 0) + std::max(0.0, line_step * static_cast<double>(lines - 1)) +
         std::max(0.0, pixel_step * static_cast<double>(samples - 1)) + width;
}

class SourceCheck {
 public:
  std::vector<fs::path> files;
  std::string rslc;  ///< One of the NISAR RSLCs among the sources.

  Summary of_vrt(const fs::path& path, Index number, int depth) {
    const XmlFile file(path);
    const XmlNode dataset = file.root();
    const Place& place = dataset.place();
    check_vrt(dataset, depth);
    const std::vector<XmlNode> bands = dataset.children("VRTRasterBand");
    if (number < 1 || number > std::ssize(bands)) place.refuse(fmt::format("it has no band {}", number));
    const XmlNode& band = bands[number - 1];
    const Coding own = coding_in(band);
    Summary all{own, place.count(dataset.attribute("rasterYSize"), "`rasterYSize`"),
                place.count(dataset.attribute("rasterXSize"), "`rasterXSize`")};
    const bool is_derived = lower_case(band.attribute("subClass")) == "vrtderivedrasterband";
    const bool is_complex = lower_case(band.attribute("dataType")).starts_with('c');
    if (const XmlNode raw = band.child("SourceFilename")) {
      const fs::path data = source_path(raw, path, true);
      files.push_back(file_behind(data));
      if (!is_gdal_name(data)) {
        BinaryFile(data).require(end_of_raw_band(band, all.lines, all.samples, is_complex));
        all.coding.add(declared_beside(data, is_complex, files));
      }
    }
    for (const XmlNode& owner : {dataset, band})
      add_mask_files(owner.child("MaskBand").child("VRTRasterBand"), path, depth);
    for (const XmlNode& source : band.children()) {
      const XmlNode name = source.child("SourceFilename");
      if (!name || !source.tag().ends_with("source")) continue;
      const fs::path found = source_path(name, path, false);
      const std::string source_band = source.child("SourceBand").text();
      if (source_band.starts_with("mask")) {
        of_source(found, 1, depth);  // Only to list its files.
        continue;
      }
      const Summary part = of_source(found, source_band.empty() ? 1 : place.count(source_band, "`SourceBand`"), depth);
      all.sources += part.sources;
      if (all.sources > max_sources)
        place.refuse(fmt::format("it leads to more than the limit of {} sources", max_sources));
      if (part.lines > 0) check_source_size(source, found, part.lines, part.samples);

      const bool is_rescaled = source.child("ScaleRatio") || source.child("ScaleOffset");
      if (part.coding.is_scaled() && !own.is_scaled() && !is_rescaled)
        place.refuse(found.string() + " declares a scale or an offset, and the VRT does not: add `Scale` and `Offset`");
      const std::string skipped = source.child("NODATA").text();
      if (!skipped.empty() || lower_case(source.child("UseMaskBand").text()) == "true") {
        if (!is_complex && !is_derived && !band.child("NoDataValue") && to_number(skipped) != 0.0)
          place.refuse("the pixels without data in " + found.string() + " would read as 0: add a `NoDataValue`");
        continue;
      }
      const Coding marks{part.coding.marks};
      const bool is_changed = is_derived || is_rescaled || source.child("LUT") || source.child("Kernel");
      if (is_changed && needs_decoding(marks, is_complex ? Element::complex64 : Element::float64))
        place.refuse("it computes with the no-data value of " + found.string() +
                     ": use a `ComplexSource` with `NODATA`");
      if (!is_changed) all.coding.add(marks);
    }
    return all;
  }

 private:
  void add_mask_files(const XmlNode& mask, const fs::path& vrt, int depth) {
    if (const XmlNode raw = mask.child("SourceFilename")) files.push_back(file_behind(source_path(raw, vrt, true)));
    for (const XmlNode& source : mask.children()) {
      if (const XmlNode name = source.child("SourceFilename")) of_source(source_path(name, vrt, false), 1, depth);
    }
  }

  Summary of_source(const fs::path& name, Index number, int depth) {
    const std::pair key(name.string(), number);
    if (const auto known = seen_.find(key); known != seen_.end()) return known->second;
    files.push_back(file_behind(name));
    return seen_[key] = inspect(name, number, depth);
  }

  Summary inspect(const fs::path& name, Index number, int depth) {
    const std::optional<DatasetName> dataset = DatasetName::of(name);
    if (dataset && dataset->dataset.find("SLC/swaths/") != std::string::npos) rslc = dataset->file;
    // Opening a member of an archive can mean unpacking all of it. GDAL reports a fault there when it reads.
    if (name.string().starts_with("/vsi") && is_present(file_behind(name))) return {};
    if (!is_gdal_name(name) && lower_case(name.extension().string()) == ".vrt") return of_vrt(name, number, depth + 1);
    const std::shared_ptr<GdalBand> band = open_gdal_band(name, number);
    for (const std::string& part : band->files) files.push_back(file_behind(part));
    Coding coding = band->coding;
    if (dataset && is_present(dataset->file) && is_hdf5(dataset->file))
      coding.add(open_hdf5_image(dataset->file, dataset->dataset, {}).coding);
    if (band->bands == 1) coding.add(declared_beside(name, is_complex(band->element), files));
    return {rounded_for(band->element, coding), band->lines, band->samples};
  }

  std::map<std::pair<std::string, Index>, Summary> seen_;
};

}  // namespace

RasterFile open_vrt_with_gdal(const fs::path& path, int depth) {
  SourceCheck check;
  const Summary summary = check.of_vrt(path, 1, depth);
  RasterFile file = open_with_gdal(path);
  file.coding.add(summary.coding);
  file.files.insert(file.files.end(), check.files.begin(), check.files.end());
  file.rslc = check.rslc;
  file.is_whole = false;
  return file;
}

}  // namespace startile::formats
