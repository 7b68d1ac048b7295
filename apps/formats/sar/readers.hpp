// The reader of each format, for `open_raster` and for one another.
#pragma once

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/element.hpp>
#include <startile/apps/formats/sar/rasters.hpp>
#include <startile/apps/formats/text.hpp>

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
void check_one_band(Index bands, const Place& place);
void check_sides(Index lines, Index samples, const Place& place);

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

RasterFile open_isce(const std::filesystem::path& data, const std::filesystem::path& header);
RasterFile open_envi(const std::filesystem::path& data, const std::filesystem::path& header);
RasterFile open_tiff(const std::filesystem::path& path);
RasterFile open_rslc(const std::filesystem::path& path, const RasterChoice& choice);
/// `depth` counts the VRTs that led to this file.
RasterFile open_vrt(const std::filesystem::path& path, const RasterChoice& choice, int depth);
RasterFile open_nested(const std::filesystem::path& path, const RasterChoice& choice, int depth);
/// `why` says what our own readers lack, for the refusal where GDAL is absent or fails.
RasterFile open_with_gdal(const std::string& name, const std::string& why);

}  // namespace startile::formats
