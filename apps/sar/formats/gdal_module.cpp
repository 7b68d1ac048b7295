#include <fmt/format.h>
#include <gdal_priv.h>
#include <ogr_spatialref.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <startile/apps/sar/formats/gdal.hpp>
#include <startile/runtime/error.hpp>

namespace startile::formats {

namespace {

void start_gdal() {
  CPLSetErrorHandler(CPLQuietErrorHandler);
  // GDAL would otherwise leave a note beside each .gz file that it reads.
  CPLSetConfigOption("CPL_VSIL_GZIP_WRITE_PROPERTIES", "NO");
  GDALAllRegister();
  const char* unrestricted = std::getenv("STARTILE_GDAL_UNRESTRICTED");
  if (unrestricted == nullptr || std::string_view(unrestricted) != "1") keep_gdal_offline();
}

void start_once() {
  static std::once_flag started;
  std::call_once(started, start_gdal);
}

GDALDatasetUniquePtr open_dataset(const char* name) {
  CPLErrorReset();
  GDALDatasetUniquePtr dataset(GDALDataset::Open(name, GDAL_OF_RASTER | GDAL_OF_VERBOSE_ERROR));
  if (!dataset) throw InputError(CPLGetLastErrorMsg());
  return dataset;
}

bool is_from(GDALDataset& dataset, std::string_view driver) { return driver == dataset.GetDriverName(); }

/// GDAL turns most netCDF arrays upside down, to put north at the top. That is right only for files that it wrote.
GDALDatasetUniquePtr open_in_stored_order(const char* name) {
  GDALDatasetUniquePtr dataset = open_dataset(name);
  if (!is_from(*dataset, "netCDF") || dataset->GetMetadataItem("NC_GLOBAL#GDAL") != nullptr) return dataset;
  const CPLConfigOptionSetter top_down("GDAL_NETCDF_BOTTOMUP", "NO", true);
  return open_dataset(name);
}

std::optional<Element> element_of(GDALDataType type) {
  switch (type) {
    case GDT_Float32:
      return Element::float32;
    case GDT_Float64:
      return Element::float64;
    case GDT_CInt16:
      return Element::complex_int16;
    case GDT_CFloat32:
      return Element::complex64;
    case GDT_CFloat64:
      return Element::complex128;
    default:
      return std::nullopt;
  }
}

class Projection : public MapProjection {
 public:
  Projection(const OGRSpatialReference& stated, std::string_view height_unit) {
    OGRSpatialReference map = stated;
    if (map.IsCompound() != 0) {
      heights = Datum::geoid;
      height_unit_m = map.GetTargetLinearUnits("VERT_CS");
      map.StripVertical();
    } else if (map.GetAxesCount() == 3) {
      heights = Datum::ellipsoid;
      map.DemoteTo2D(nullptr);
    }
    if (height_unit_m == 1 && (height_unit.starts_with("f") || height_unit.ends_with("foot")))
      height_unit_m = height_unit.starts_with("US") ? 1200.0 / 3937 : 0.3048;
    is_geographic = map.IsGeographic() != 0;
    OGRSpatialReference wgs84(SRS_WKT_WGS84_LAT_LONG);
    for (OGRSpatialReference* system : {&map, &wgs84}) system->SetAxisMappingStrategy(OAMS_TRADITIONAL_GIS_ORDER);
    CPLErrorReset();
    forward_.reset(OGRCreateCoordinateTransformation(&wgs84, &map));
    inverse_.reset(OGRCreateCoordinateTransformation(&map, &wgs84));
    if (!forward_ || !inverse_) throw InputError(CPLGetLastErrorMsg());
  }

  void to_map(std::span<double> x, std::span<double> y) const override { transform(*forward_, x, y); }
  void from_map(std::span<double> x, std::span<double> y) const override { transform(*inverse_, x, y); }

 private:
  void transform(OGRCoordinateTransformation& way, std::span<double> x, std::span<double> y) const {
    const std::scoped_lock lock(mutex_);
    way.Transform(narrow(std::ssize(x)), x.data(), y.data());
  }

  std::unique_ptr<OGRCoordinateTransformation> forward_;
  std::unique_ptr<OGRCoordinateTransformation> inverse_;
  mutable std::mutex mutex_;
};

std::vector<std::string> members_of(const std::string& archive) {
  const CPLStringList names(VSIReadDirRecursive(archive.c_str()));
  if (names.empty()) throw InputError("it is cut short, or is not a zip");
  return {names.List(), names.List() + names.size()};
}

std::string read_member(const std::string& name, Index most_bytes) {
  GByte* bytes = nullptr;
  vsi_l_offset size = 0;
  CPLErrorReset();
  const int is_read = VSIIngestFile(nullptr, name.c_str(), &bytes, &size, most_bytes);
  const std::unique_ptr<GByte, void (*)(void*)> held(bytes, VSIFree);
  if (is_read == 0 || CPLGetLastErrorType() == CE_Failure) throw InputError(CPLGetLastErrorMsg());
  return {bytes, bytes + size};
}

class Band : public GdalBand {
 public:
  Band(const char* name, int number, bool is_map)
      : name_(name), dataset_(is_map ? open_dataset(name) : open_in_stored_order(name)) {
    bands = dataset_->GetRasterCount();
    if (const char* first = dataset_->GetMetadataItem("SUBDATASET_1_NAME", "SUBDATASETS");
        first != nullptr && bands == 0)
      throw InputError(fmt::format("it holds several datasets: name one, such as {}", first));
    if (number < 1 || number > bands) throw InputError(fmt::format("it has no band {}", number));
    band_ = dataset_->GetRasterBand(number);
    lines = band_->GetYSize();
    samples = band_->GetXSize();
    const GDALDataType stored = band_->GetRasterDataType();
    const GDALDataType widest = GDALDataTypeIsComplex(stored) != 0 ? GDT_CFloat32 : GDT_Float64;
    wanted_ = stored == GDT_CInt16 || stored == GDT_Float32 ? stored : widest;
    element = element_of(wanted_).value_or(Element::float64);

    int is_set = 0;
    if (const double mark = band_->GetNoDataValue(&is_set); is_set != 0) coding.add_mark(mark);
    if (const double scale = band_->GetScale(&is_set); is_set != 0) coding.scale = scale;
    if (const double offset = band_->GetOffset(&is_set); is_set != 0) coding.offset = offset;
    if ((band_->GetMaskFlags() & (GMF_ALL_VALID | GMF_NODATA)) == 0) mask_ = band_->GetMaskBand();

    std::array<int, 2> block{};
    band_->GetBlockSize(block.data(), &block[1]);
    block_lines = block[1];
    raw = is_from(*dataset_, "GTiff") ? tiff_strips(block[0]) : raw_layout();
    if (raw && mask_ == nullptr) raw->element = element_of(stored);
    if (is_map || !is_from(*dataset_, "netCDF")) find_grid();
    const CPLStringList names(dataset_->GetFileList());
    for (int n = 0; n < names.size(); ++n) files.emplace_back(names[n]);
  }

  void read(const Box& box, void* to) const override {
    const std::scoped_lock lock(mutex_);
    read_band(*band_, box, wanted_, to);
    if (mask_ == nullptr) return;
    std::vector<GByte> shown(box.size());
    read_band(*mask_, box, GDT_Byte, shown.data());
    const double missing = is_complex(element) ? 0 : NAN;
    for (Index n = 0; n < box.size(); ++n) {
      if (shown[n] == 0)
        GDALCopyWords(&missing, GDT_Float64, 0, static_cast<std::byte*>(to) + n * bytes_in(element), wanted_, 0, 1);
    }
  }

  void limit_memory(Index bytes) const override { GDALSetCacheMax64(bytes); }

  [[nodiscard]] std::shared_ptr<const MapProjection> projection() const override {
    const OGRSpatialReference* stated = dataset_->GetSpatialRef();
    return stated != nullptr ? std::make_shared<Projection>(*stated, band_->GetUnitType()) : nullptr;
  }

 private:
  void read_band(GDALRasterBand& band, const Box& box, GDALDataType type, void* to) const {
    const int nx = narrow(box.nx);
    const int ny = narrow(box.ny);
    CPLErrorReset();
    const CPLErr result = GDALRasterIO(&band, GF_Read, narrow(box.x), narrow(box.y), nx, ny, to, nx, ny, type, 0, 0);
    // Some versions of GDAL leave zeros for a VRT's source that does not open, and only record the error.
    if (result != CE_None || CPLGetLastErrorType() == CE_Failure)
      throw InputError(fmt::format("cannot read {}: {}", name_, CPLGetLastErrorMsg()));
  }

  [[nodiscard]] std::optional<Raw> raw_layout() const {
    GDALDataset::RawBinaryLayout layout;
    const char* compression = dataset_->GetMetadataItem("file_compression", "ENVI");
    if ((compression != nullptr && std::string_view(compression) != "0") || !dataset_->GetRawBinaryLayout(layout))
      return std::nullopt;
    const Index width = GDALGetDataTypeSizeBytes(layout.eDataType);
    const bool has_own_header = std::ranges::any_of(std::array{"ENVI", "ISCE", "ROI_PAC", "EHdr"},
                                                    [&](const char* driver) { return is_from(*dataset_, driver); });
    const std::string file = has_own_header ? name_ : layout.osRawFilename;
    if (file.empty() || layout.nPixelOffset < width || layout.nLineOffset < 0) return std::nullopt;
    const auto start = static_cast<Index>(layout.nImageOffset);
    const std::endian order = layout.bLittleEndianOrder ? std::endian::little : std::endian::big;
    Raw found{file, {}, order, {start}, lines, layout.nPixelOffset, layout.nLineOffset, {}};
    if (has_own_header && static_cast<double>(lines * samples) * static_cast<double>(bands * width) < 1e18) {
      found.file_bytes = start + std::max<Index>(lines * samples * bands * width, lines * found.line_step);
    }
    return found;
  }

  /// GDAL reports no raw layout for a TIFF of complex numbers, but does say where each strip starts.
  [[nodiscard]] std::optional<Raw> tiff_strips(Index block_samples) const {
    if (bands != 1 || block_samples != samples || block_lines < 1 || lines > 1 << 20 ||
        dataset_->GetMetadataItem("COMPRESSION", "IMAGE_STRUCTURE") != nullptr ||
        band_->GetMetadataItem("NBITS", "IMAGE_STRUCTURE") != nullptr)
      return std::nullopt;
    std::array<char, 2> start{};
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(name_.c_str(), "rbe"), std::fclose);
    if (!file || std::fread(start.data(), 1, 2, file.get()) != 2) return std::nullopt;
    const Index width = GDALGetDataTypeSizeBytes(band_->GetRasterDataType());
    const std::endian order = start[0] == 'M' ? std::endian::big : std::endian::little;
    Raw found{name_, {}, order, {}, block_lines, width, width * samples, {}};
    for (Index strip = 0; strip * block_lines < lines; ++strip) {
      const char* offset = band_->GetMetadataItem(fmt::format("BLOCK_OFFSET_0_{}", strip).c_str(), "TIFF");
      if (offset == nullptr || CPLAtoGIntBig(offset) <= 0) return std::nullopt;
      found.strips.push_back(CPLAtoGIntBig(offset));
    }
    return found;
  }

  void find_grid() {
    std::array<double, 6> t{};
    if (GDALGetGeoTransform(dataset_.get(), t.data()) != CE_None) return;
    if (t[2] == 0 && t[4] == 0 && dataset_->GetSpatialRef() != nullptr)
      grid = MapGrid{t[0] + t[1] / 2, t[3] + t[5] / 2, t[1], t[5]};
  }

  std::string name_;
  GDALDatasetUniquePtr dataset_;
  GDALRasterBand* band_ = nullptr;
  GDALRasterBand* mask_ = nullptr;
  GDALDataType wanted_ = GDT_Unknown;
  mutable std::mutex mutex_;  ///< A dataset serves one thread at a time.
};

}  // namespace
}  // namespace startile::formats

[[gnu::visibility("default")]] void startile_open_gdal(const char* name, int number, bool is_map,
                                                       std::shared_ptr<startile::formats::GdalBand>* band) {
  startile::formats::start_once();
  *band = std::make_shared<startile::formats::Band>(name, number, is_map);
}

[[gnu::visibility("default")]] void startile_gdal_zips(startile::formats::ZipReader* reader) {
  startile::formats::start_once();
  *reader = {startile::formats::members_of, startile::formats::read_member};
}
