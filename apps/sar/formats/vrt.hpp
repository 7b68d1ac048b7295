// GDAL's virtual rasters, as far as StarTile looks into them itself.
#pragma once

#include <startile/apps/formats/xml.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

inline constexpr int max_vrt_depth = 8;

/// Refuses a file that is no VRT, or one that `depth` others have led to if that is too many.
void check_vrt(const XmlNode& dataset, int depth);
/// Reads `NoDataValue`, `Scale` and `Offset` from a band of a VRT or of an .aux.xml file.
Coding coding_in(const XmlNode& band);
/// Returns the name in an element such as `SourceFilename`, counted from the working folder.
std::filesystem::path source_path(const XmlNode& name, const std::filesystem::path& vrt, bool is_relative_by_default);
/// Returns nothing unless the element gives a rectangle of whole pixels.
std::optional<Box> rectangle(const XmlNode& node);
/// Refuses a source that is smaller than when the VRT was written, so that pixels that the VRT takes are gone.
void check_source_size(const XmlNode& source, const std::string& name, Index lines, Index samples);

/// Opens a VRT through GDAL, after checking all of its sources, which GDAL would open only as it reads.
RasterFile open_vrt_with_gdal(const std::filesystem::path& path, int depth);

}  // namespace startile::formats
