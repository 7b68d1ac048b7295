// GDAL is optional and slow to load, so its C interface is looked up when a file needs it.
#include <mutex>
#include <startile/apps/formats/sar/readers.hpp>
#include <startile/runtime/detail/environment.hpp>
#include <startile/runtime/detail/shared_library.hpp>

namespace startile::formats {

namespace {

// From gdal.h.
constexpr int gdal_float32 = 6;
constexpr int gdal_float64 = 7;
constexpr int gdal_complex_int16 = 8;
constexpr int gdal_complex64 = 10;
constexpr unsigned open_rasters_verbosely = 0x02 | 0x40;

std::vector<std::string> library_names() {
  const std::string chosen = detail::environment("STARTILE_GDAL");
  if (!chosen.empty()) return {chosen};
  std::vector<std::string> names{"libgdal.so"};
  for (int version = 48; version >= 26; --version) names.push_back(fmt::format("libgdal.so.{}", version));
  return names;
}

class Gdal {
 public:
  Gdal() : library_(library_names()) {
    call<void*>("CPLSetErrorHandler", library_.find<void(int, int, const char*)>("CPLQuietErrorHandler"));
    call("GDALAllRegister");
  }

  template <class Result = void, class... Parameters>
  Result call(const char* name, Parameters... values) const {
    return library_.find<Result(Parameters...)>(name)(values...);
  }
  [[nodiscard]] std::string error() const { return call<const char*>("CPLGetLastErrorMsg"); }

 private:
  detail::SharedLibrary library_;
};

const Gdal& gdal() {
  static const Gdal loaded;
  return loaded;
}

/// The file on disk behind a name such as /vsizip/a.zip/b.tiff or /vsizip/{a.zip}/b.tiff.
std::filesystem::path file_behind(std::string name) {
  if (!name.starts_with("/vsi")) return name;
  std::erase_if(name, [](char c) { return c == '{' || c == '}'; });
  std::filesystem::path path = name.substr(name.find('/', 1) + 1);
  std::error_code ignored;
  while (path.has_relative_path() && !std::filesystem::is_regular_file(path, ignored)) path = path.parent_path();
  return path.has_relative_path() ? path : std::filesystem::path(name);
}

/// A dataset serves one thread at a time.
struct Dataset {
  std::shared_ptr<void> handle;
  std::mutex mutex;
};

}  // namespace

RasterFile open_with_gdal(const std::string& name, const std::string& why) {
  const Place place{name};
  try {
    gdal();
  } catch (const MachineError&) {
    place.refuse(why + ", and GDAL, which might read it, is not installed (STARTILE_GDAL can name its library)");
  }
  void* none = nullptr;
  void* handle = gdal().call<void*>("GDALOpenEx", name.c_str(), open_rasters_verbosely, none, none, none);
  if (handle == nullptr) place.refuse(fmt::format("{}, and GDAL cannot open it: {}", why, gdal().error()));
  const auto dataset = std::make_shared<Dataset>();
  dataset->handle = {handle, [](void* open) { gdal().call("GDALClose", open); }};
  check_one_band(gdal().call<int>("GDALGetRasterCount", handle), place);

  void* band = gdal().call<void*>("GDALGetRasterBand", handle, 1);
  const int stored = gdal().call<int>("GDALGetRasterDataType", band);
  const bool is_complex = gdal().call<int>("GDALDataTypeIsComplex", stored) != 0;
  const auto [type, wanted] = stored == gdal_complex_int16 ? std::pair(sar::PixelType::complex_int16, stored)
                              : is_complex                 ? std::pair(sar::PixelType::complex64, gdal_complex64)
                              : stored == gdal_float32     ? std::pair(sar::PixelType::float32, stored)
                                                           : std::pair(sar::PixelType::float64, gdal_float64);
  RasterFile file{
      {name, gdal().call<int>("GDALGetRasterYSize", handle), gdal().call<int>("GDALGetRasterXSize", handle), type}};
  check_sides(file.raster.lines, file.raster.samples, place);
  int block_samples = 0;
  int block_lines = 0;
  gdal().call("GDALGetBlockSize", band, &block_samples, &block_lines);
  file.raster.band_lines = std::clamp(block_lines, 1, 1024);
  file.limit_memory = [](Index bytes) {
    gdal().call("GDALSetCacheMax64", bytes);
    return bytes;
  };
  file.raster.read = [dataset, band, wanted = wanted, name](const Box& box, void* to) {
    const std::scoped_lock lock(dataset->mutex);
    const int nx = narrow(box.nx);
    const int ny = narrow(box.ny);
    if (gdal().call<int>("GDALRasterIO", band, 0, narrow(box.x), narrow(box.y), nx, ny, to, nx, ny, wanted, 0, 0) != 0)
      throw InputError(fmt::format("cannot read {}: {}", name, gdal().error()));
  };

  char** names = gdal().call<char**>("GDALGetFileList", handle);
  for (char** at = names; at != nullptr && *at != nullptr; ++at) file.files.push_back(file_behind(*at));
  gdal().call("CSLDestroy", names);
  return file;
}

}  // namespace startile::formats
