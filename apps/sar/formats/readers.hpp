// The reader of each format, for `open_raster` and for one another.
#pragma once

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/element.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/sar/formats/rasters.hpp>

namespace startile::formats {

/// An element's names in the headers.
struct ElementNames {
  Element element;
  std::string_view isce;
  std::string_view gdal;
  std::string_view envi;
};

inline constexpr std::array<ElementNames, 6> element_names{{{Element::float32, "FLOAT", "Float32", "4"},
                                                            {Element::float64, "DOUBLE", "Float64", "5"},
                                                            {Element::complex64, "CFLOAT", "CFloat32", "6"},
                                                            {Element::complex128, "CDOUBLE", "CFloat64", "9"},
                                                            {Element::complex_int16, "CSHORT", "CInt16", ""},
                                                            {Element::complex_float16, "", "CFloat16", ""}}};

/// In any case.
std::optional<Element> element_named(std::string_view ElementNames::*format, std::string_view name);
/// What a reader hands on.
sar::PixelType pixel_type_of(Element element);
Element element_of(sar::PixelType type);
/// The refusal of a raster with several bands. A VRT may still take one band of it, through GDAL.
struct NotOneBand : InputError {
  using InputError::InputError;
};
void check_one_band(Index bands, const Place& place);
void check_sides(Index lines, Index samples, const Place& place);
/// Returns a header's no-data value, which may be NaN or infinite. `what` names it in a refusal.
double mark_in(std::string_view word, std::string_view what, const Place& place);

/// Uncompressed pixels, in strips of whole lines.
struct FlatLayout {
  Index lines = 0;
  Index samples = 0;
  Element element = Element::complex64;
  std::endian order = std::endian::little;
  std::vector<Index> strips = {0};  ///< Where each starts.
  Index strip_lines = lines;
  Index pixel_step = bytes_in(element);  ///< In bytes, as is the next.
  std::optional<Index> line_step = {};   ///< By default, lines follow one another.
};

/// `header` is the file that described it.
RasterFile open_flat(const std::filesystem::path& data, const FlatLayout& layout, const std::filesystem::path& header);

/// Refuses a file of pixels that is shorter than the `end` that its header gives, or so much longer that the header
/// must be that of another image. `start` is the first pixel's byte.
void check_fit(const std::filesystem::path& data, const std::filesystem::path& header, Index start, Index end,
               Index lines, Index pixel_bytes);

RasterFile open_isce(const std::filesystem::path& data, const std::filesystem::path& header);
RasterFile open_envi(const std::filesystem::path& data, const std::filesystem::path& header);
/// Returns the path with an ending in lower or upper case, if there is such a file.
std::optional<std::filesystem::path> with_ending(const std::filesystem::path& path, const char* lower,
                                                 const char* upper);
/// The length in bytes of the file that an ENVI header describes. Refuses a file that is no such header.
Index envi_length(const std::filesystem::path& header);
/// Returns what the .hdr, .vrt and .aux.xml beside a file of pixels declare about them, and adds those to `files`. A
/// no-data value is often in only one of an image's headers, and ISCE's own has no place for it.
Coding declared_beside(const std::filesystem::path& data, bool is_complex_image,
                       std::vector<std::filesystem::path>& files);

/// Returns nothing for a TIFF that is not laid out as Sentinel-1's measurements are.
std::optional<RasterFile> open_sentinel_tiff(const std::filesystem::path& path);

/// A dataset in a file, as in `HDF5:"a.h5"://data/VV`, `NETCDF:a.h5:/data/VV` or `a.h5:/data/VV`.
struct DatasetName {
  std::string driver;  ///< With its colon. It may be empty.
  std::string file;
  std::string dataset;

  static std::optional<DatasetName> of(const std::string& name);
  [[nodiscard]] std::string text() const;
};

/// The groups that may hold a NISAR RSLC.
inline constexpr std::array rslc_roots{"/science/LSAR/RSLC/", "/science/LSAR/SLC/", "/science/SSAR/RSLC/",
                                       "/science/SSAR/SLC/"};
/// With an empty `dataset`, the file must be a known product, and `choice` picks its image.
RasterFile open_hdf5_image(const std::filesystem::path& path, const std::string& dataset, const RasterChoice& choice);

/// Both functions give the stored values, before `coding` is applied. `depth` counts the VRTs that led here.
RasterFile open_vrt(const std::filesystem::path& path, const RasterChoice& choice, int depth);
RasterFile open_nested(const std::filesystem::path& path, const RasterChoice& choice, int depth);

class GdalBand;
/// The `RasterFile::limit_memory` of an image that GDAL reads. All such images share one cache.
struct GdalCacheLimit {
  std::shared_ptr<GdalBand> band;
  Index operator()(Index bytes) const;
};
struct ZipReader;
/// Loads GDAL.
ZipReader zip_reader();
/// Whether a name is one of GDAL's, such as /vsizip/a.zip/b.tiff or DRIVER:file, and not a file's path.
bool is_gdal_name(const std::string& name);
/// Returns the file on disk behind a name such as /vsizip/a.zip/b.tiff or /vsizip/{a.zip}/b.tiff.
std::filesystem::path file_behind(std::string name);
/// Both functions load GDAL. `context` starts the refusal of a file that GDAL cannot open. Bands count from 1.
std::shared_ptr<GdalBand> open_gdal_band(const std::string& name, Index number, const std::string& context = "",
                                         bool is_map = false);
RasterFile open_with_gdal(const std::string& name, const std::string& context = "");

}  // namespace startile::formats
