#include <fnmatch.h>

#include <startile/apps/formats/earlier_outputs.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/xml.hpp>
#include <startile/apps/sar/formats/earlier_rasters.hpp>
#include <startile/apps/sar/formats/readers.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr std::array header_endings{".xml", ".vrt", ".hdr"};

/// StarTile's headers in the order of those endings, as patterns of `fnmatch`. ISCE and GDAL order and indent theirs
/// in other ways.
constexpr std::array own_headers{
    "<imageFile>\n  <property name=\"access_mode\">\n    <value>read</value>\n  </property>\n"
    "  <property name=\"byte_order\">*",
    "<VRTDataset *>\n  <VRTRasterBand *>\n    <SourceFilename *>\n    <ByteOrder>LSB</ByteOrder>\n    <ImageOffset>0<*",
    "ENVI\nsamples = *\nlines = *\nbands = [12]\nheader offset = 0\nfile type = ENVI Standard\ndata type = [456]\n"
    "interleave = b[si][ql]\nbyte order = 0\n"};

/// 0 for a file that is absent.
Index length_of(const fs::path& file) {
  std::error_code error;
  const auto bytes = static_cast<Index>(fs::file_size(file, error));
  return error ? 0 : bytes;
}

bool has_own_header(const fs::path& raster, std::string_view ending) {
  const fs::path header = fs::path(raster) += ending;
  const char* pattern = own_headers.at(std::ranges::find(header_endings, ending) - header_endings.begin());
  return length_of(header) > 0 && fnmatch(pattern, BinaryFile(header).start(4096).c_str(), 0) == 0;
}

/// Whether the file starts as text does, or as a format that states its own layout.
bool describes_itself(const fs::path& file) {
  const std::string start = BinaryFile(file).start(512);
  constexpr std::array marks{"\x93NUMPY", "\x89HDF", "\x89PNG", "II*", "SIMPLE  ="};
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\n' || c == '\r' || c == '\t'; };
  return std::ranges::any_of(marks, [&](const char* mark) { return start.starts_with(mark); }) ||
         std::ranges::all_of(start, is_text);
}

bool is_own_raster(const fs::path& raster, Index bytes) {
  const auto is_own = [&](const char* ending) { return has_own_header(raster, ending); };
  const auto is_there = [&](const char* ending) { return is_present(fs::path(raster) += ending); };
  if (is_own(".hdr")) return envi_length(fs::path(raster) += ".hdr") == length_of(raster) || !describes_itself(raster);
  if (std::ranges::any_of(header_endings, is_own)) return !describes_itself(raster);
  // A reference scene is as long as the resampled one, so a header of any processor marks the file as the user's.
  constexpr std::array any_header{".xml", ".vrt", ".hdr", ".HDR", ".par", ".rsc"};
  return std::ranges::none_of(any_header, is_there) && !is_present(fs::path(raster).replace_extension(".hdr")) &&
         length_of(raster) == bytes && !describes_itself(raster);
}

/// ENVI's `pair.hdr` also serves `pair.unw`, unless that file has an ENVI header of its own.
bool serves_another_file(const fs::path& header, Index bytes) {
  const fs::path folder = header.parent_path();
  return std::ranges::any_of(names_in(folder), [&](const fs::path& name) {
    const bool is_header = std::ranges::count(header_endings, name.extension().string()) > 0;
    return name.has_extension() && name.stem() == header.stem() && !is_header && length_of(folder / name) == bytes &&
           !with_ending(folder / name, ".hdr", ".HDR");
  });
}

bool is_envi_header_of(const fs::path& raster, const fs::path& header) {
  const bool is_own = has_own_header(raster, ".hdr");
  if (is_own && (has_own_header(raster, ".xml") || has_own_header(raster, ".vrt"))) return true;
  const Index bytes = envi_length(header);
  return length_of(raster) == bytes || (is_own && !serves_another_file(header, bytes));
}

bool is_xml_header_of(const fs::path& raster, const fs::path& header) {
  const XmlFile xml(header);
  const XmlNode root = xml.root();
  const bool is_isce = header.extension() == ".xml";
  if (is_isce && root.tag() != "imagefile") return false;
  const fs::path described =
      is_isce ? root.property("file_name", "") : root.child("VRTRasterBand").child("SourceFilename").untrimmed_text();
  if (described.filename() == raster.filename()) return true;
  // A raster that was renamed or copied with its headers still has its old name in them.
  const bool is_own = has_own_header(raster, header.extension().string());
  if (described.empty() || is_present(header.parent_path() / described)) return is_own && is_present(raster);
  return is_own || is_present(raster);
}

bool is_header_of_its_raster(const fs::path& header) {
  const fs::path raster = fs::path(header).replace_extension();
  try {
    return header.extension() == ".hdr" ? is_envi_header_of(raster, header) : is_xml_header_of(raster, header);
  } catch (const InputError&) {
    return false;  // It is no header at all.
  }
}

}  // namespace

Replaces earlier_raster(Index bytes) {
  return {"a raster that StarTile wrote", [bytes](const fs::path& raster) { return is_own_raster(raster, bytes); }};
}

Replaces earlier_header() { return {"the header of this output", is_header_of_its_raster}; }

}  // namespace startile::formats
