// Recognises the files that StarTile writes, in this version and in released ones. An output replaces no other file.
#pragma once

#include <startile/runtime/output.hpp>

namespace startile::formats {

using FileTest = bool (*)(const std::filesystem::path&);

/// Accepts a page, a report, a trace, or a table that one of `tables` recognises. Each of these may replace any other.
Replaces earlier_text(std::vector<FileTest> tables = {});
/// Any PNG file, since the pictures of released versions carry no mark.
Replaces earlier_png();
Replaces earlier_svg();
Replaces earlier_fits_image();
/// A file of `fpga export`.
Replaces earlier_fpga_source();
Replaces earlier_bitstream();

/// The first 64 KiB of a file without white space, whose amount depends on the widths of a table's columns.
std::string start_without_blanks(const std::filesystem::path& file);
/// Returns true if a FITS file's first header holds this text, in which there must be no white space.
bool has_fits_card(const std::filesystem::path& file, const char* card);
/// Returns true if `start_without_blanks(file)` matches one of these patterns of `fnmatch`.
bool starts_like(const std::filesystem::path& file, std::initializer_list<const char*> patterns);

}  // namespace startile::formats
