#include <fmt/format.h>
#include <gdal_priv.h>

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

class Band : public GdalBand {
 public:
  Band(const char* name, int number) : name_(name), dataset_(open_in_stored_order(name)) {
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
    find_grid();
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
    if (is_from(*dataset_, "netCDF") || GDALGetGeoTransform(dataset_.get(), t.data()) != CE_None) return;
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

[[gnu::visibility("default")]] void startile_open_gdal(const char* name, int number,
                                                       std::shared_ptr<startile::formats::GdalBand>* band) {
  static std::once_flag started;
  std::call_once(started, startile::formats::start_gdal);
  *band = std::make_shared<startile::formats::Band>(name, number);
}
