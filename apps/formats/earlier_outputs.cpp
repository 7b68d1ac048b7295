#include <fnmatch.h>

#include <sstream>
#include <startile/apps/formats/binary.hpp>
#include <startile/apps/formats/earlier_outputs.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

constexpr Index examined_bytes = 1 << 16;

/// How each text output starts once its white space is gone, as patterns of `fnmatch`.
constexpr std::array text_starts{
    R"({"schema":[0-9]*,"version":"*","command":\[*)",                                                // --report
    R"({"displayTimeUnit":"ms","traceEvents":\[*)",                                                   // --trace
    R"(<!DOCTYPEhtml><htmllang="en"><head><metacharset="utf-8"/>*<style>body{font:14pxsystem-ui,*)",  // --plot
    R"(<!DOCTYPEhtml><htmllang="en"><head>*<title>Sweepofstartile*)",  // The title holds a command of any length.
    R"(#xyalphax*)",                                                   // lens points
    R"({"points":\[{"x":*,"alphax*)",
    R"({"points":\[]})",
    R"(#source*muparitykinddelay_days*)",  // lens images
    R"(#none)",
    R"({"images":\[{"source":*"parity":*)",
    R"({"images":\[]})",
    R"({"curves":\[{"closed":*)",  // lens curves
    R"({"curves":\[]})",
    R"(#curveclosedxycaustic_xcaustic_y*)",
    R"(fk5)",
    R"(#idsystemzxymudxdy*)",  // lens check
    R"({"n_systems":*,"n_images":*)",
    R"(#x*,y*#radiusradius_kpcmass*)",  // lens mass
    R"({"x":*,"masses":\[{"radius":*)",
    R"(source,time,field,*)",  // reduce
    R"({"snapshots":\[{"source":*)",
};

/// Region files are known by their last line, since the first polygon may be megabytes long.
bool holds_curve_regions(const BinaryFile& file) {
  constexpr std::string_view last = "tag={caustic}\n";
  std::string end(last.size(), ' ');
  if (file.start(4) != "fk5\n" || file.size() < std::ssize(end)) return false;
  file.read(file.size() - std::ssize(end), std::ssize(end), end.data());
  return end == last;
}

/// The table of `reduce` starts with a snapshot's name, which may be any text. So it is known by its first two lines,
/// and notes that quote such a table further down do not count.
bool holds_field_statistics(const BinaryFile& file) {
  std::istringstream lines(file.start(examined_bytes));
  std::string title;
  std::string heading;
  std::getline(std::getline(lines, title), heading);
  std::erase(heading, ' ');
  return heading.starts_with("fieldcountnaninf") &&
         fnmatch("*: [0-9]* x [0-9]* x [0-9]* cells*", title.c_str(), 0) == 0;
}

bool is_own_text(const fs::path& path) {
  const std::string start = start_without_blanks(path);
  const auto matches = [&](const char* pattern) { return fnmatch(pattern, start.c_str(), 0) == 0; };
  const BinaryFile file(path);
  return std::ranges::any_of(text_starts, matches) || holds_curve_regions(file) || holds_field_statistics(file);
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
  const std::string start = start_without_blanks(path);
  const std::string header = start.substr(0, start.find('\0'));
  const auto has = [&](const char* card) { return header.find(card) != std::string::npos; };
  return header.starts_with("SIMPLE=T") && (has("CREATOR='StarTile") || has("ORIGIN='StarTile'"));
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

Replaces earlier_text() { return {"a table, page, report or trace that StarTile wrote", is_own_text}; }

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
