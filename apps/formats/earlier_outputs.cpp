#include <fnmatch.h>

#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr Index examined_bytes = 1 << 16;

bool is_report_or_page(const fs::path& path) {
  return starts_like(path,
                     {R"({"schema":[0-9]*,"version":"*","command":\[*)",  // --report
                      R"({"displayTimeUnit":"ms","traceEvents":\[*)",     // --trace
                      // --plot, and a sweep's page, whose title holds a command of any length.
                      R"(<!DOCTYPEhtml><htmllang="en"><head><metacharset="utf-8"/>*<style>body{font:14pxsystem-ui,*)",
                      R"(<!DOCTYPEhtml><htmllang="en"><head>*<title>Sweepofstartile*)"});
}

/// The mark must be on the root element, since a page or a poster may hold a copy of a figure.
bool is_own_svg(const fs::path& path) {
  const std::string start = start_without_blanks(path);
  const std::size_t root = start.find('<', start.starts_with("<?xml") ? 1 : 0);
  if (root == std::string::npos) return false;
  const std::string tag = start.substr(root, start.find('>', root) - root);
  return start.starts_with('<') && tag.starts_with("<svg") &&
         tag.find(R"(data-creator="StarTile")") != std::string::npos;
}

bool is_own_fits_image(const fs::path& path) {
  return has_fits_card(path, "CREATOR='StarTile") || has_fits_card(path, "ORIGIN='StarTile'");
}

bool is_own_fpga_source(const fs::path& path) {
  const std::string start = start_without_blanks(path);
  return path.extension() == ".cl" ? start.find("#defineST_") != std::string::npos
                                   : start.starts_with("#Eachsourcegivesonebitstream");
}

}  // namespace

std::string start_without_blanks(const fs::path& file) {
  std::string start = BinaryFile(file).start(examined_bytes);
  std::erase_if(start, [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; });
  return start;
}

bool starts_like(const fs::path& file, std::initializer_list<const char*> patterns) {
  const std::string start = start_without_blanks(file);
  return std::ranges::any_of(patterns, [&](const char* pattern) { return fnmatch(pattern, start.c_str(), 0) == 0; });
}

bool has_fits_card(const fs::path& file, const char* card) {
  const std::string start = start_without_blanks(file);
  const std::string header = start.substr(0, start.find('\0'));
  return header.starts_with("SIMPLE=T") && header.find(card) != std::string::npos;
}

Replaces earlier_text(std::vector<FileTest> tables) {
  tables.push_back(is_report_or_page);
  return {"a table, page, report or trace that StarTile wrote", [tests = std::move(tables)](const fs::path& path) {
            return std::ranges::any_of(tests, [&](FileTest accepts) { return accepts(path); });
          }};
}

Replaces earlier_png() {
  return {"a PNG picture", [](const fs::path& path) { return BinaryFile(path).start(4) == "\x89PNG"; }};
}

Replaces earlier_svg() { return {"an SVG figure that StarTile drew", is_own_svg}; }

Replaces earlier_fits_image() { return {"a FITS image that StarTile wrote", is_own_fits_image}; }

Replaces earlier_fpga_source() { return {"a file that `fpga export` wrote", is_own_fpga_source}; }

Replaces earlier_bitstream() {
  return {"a bitstream that `fpga compile` wrote",
          [](const fs::path& path) { return start_without_blanks(path).starts_with("StarTilebitstream"); }};
}

}  // namespace startile::formats
