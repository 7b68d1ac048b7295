#include <fmt/format.h>

#include <startile/apps/formats/text.hpp>
#include <startile/apps/sar/commands/files.hpp>
#include <startile/apps/sar/formats/picture.hpp>

namespace startile::cli {

namespace fs = std::filesystem;

std::vector<Option> sar_options() {
  return std::vector<Option>{
             {"--coherence", "FILE", "Also writes the interferogram's coherence, as float32"},
             {"--looks", "AxR", "Averages the interferogram over A lines by R samples (default 1x1)"},
             {"--frequency", "A|B", "Within a NISAR product (default A)"},
             {"--pol", "HH", "Within an HDF5 product (default: the first present of HH, VV, HV, VH, RH, RV)"}} +
         picture_options("the amplitude, the fringes and the coherence", "OUT");
}

sar::Looks looks_from(const Arguments& arguments) {
  const std::string text = formats::lower_case(arguments.text("--looks", "1x1"));
  const formats::Words sides = formats::split_fields(text, 'x');
  if (sides.size() != 2)
    throw InputError("`--looks` is " + formats::in_quotes(text) + ", and must be AxR, such as 3x9");
  return {parse_count("--looks A", sides[0], 1, sar::max_side), parse_count("--looks R", sides[1], 1, sar::max_side)};
}

formats::RasterChoice choice_from(const Arguments& arguments) {
  const auto chosen = [&](const char* flag, const std::vector<std::string>& choices) {
    return arguments.has(flag) ? choices[arguments.choice(flag, choices)] : "";
  };
  return {chosen("--frequency", {"A", "B"}), chosen("--pol", {"HH", "VV", "HV", "VH", "RH", "RV"})};
}

Option window_option() {
  return {"--window", "L0:L1,S0:S1",
          "Computes only lines L0 to L1 - 1 and samples S0 to S1 - 1. A missing end is the edge"};
}

std::optional<Box> window_from(const Arguments& arguments, const Shape& grid) {
  if (!arguments.has("--window")) return std::nullopt;
  const std::vector<formats::Span> spans =
      formats::parse_spans("--window", arguments.text("--window"), "L0:L1,S0:S1", {grid.ny, grid.nx});
  return Box{spans[1].first, spans[0].first, spans[1].count, spans[0].count};
}

void add_files(const formats::SarInputFiles& files, Inputs& inputs) {
  files.check_choice_was_used();
  inputs.add(files.digests);
  // Headers come first, so that a refusal names an unlike header and not the files that it leads to. They are not
  // watched, since a stack's other steps write them anew while this one runs.
  std::set<fs::path> added;
  for (const auto& [paths, use] : {std::pair(&files.settings, as_settings), std::pair(&files.data, as_data)}) {
    for (const fs::path& path : *paths) {
      if (added.insert(path).second) inputs.add(path, use);
    }
  }
}

SarOutputFiles::SarOutputFiles(const Inputs& inputs) : arguments_(inputs.arguments()), pictures_(inputs) {
  for (const char* flag : {"--output", "--interferogram", "--coherence"}) {
    const std::string name = arguments_.text(flag);
    const std::string ending = formats::lower_case(fs::path(name).extension().string());
    for (const char* other : {".npy", ".tif", ".tiff", ".h5", ".vrt", ".xml", ".hdr"}) {
      if (ending == other)
        throw InputError(fmt::format("{} would hold bare pixels, so it cannot end in {}", name, other));
    }
  }
}

void SarOutputFiles::open(CommandOutputs& outputs, const std::string& fringes_flag, const Shape& looked) {
  if (arguments_.has(fringes_flag)) images.fringes.emplace(outputs, arguments_.text(fringes_flag), looked, "cpx");
  if (arguments_.has("--coherence")) images.coherence.emplace(outputs, arguments_.text("--coherence"), looked, "cor");
  pictures_.open(outputs, arguments_.text("--output"));
}

void SarOutputFiles::draw(const sar::Looks& looks, const std::optional<formats::MapGrid>& map) const {
  pictures_.write(
      [&] { return formats::sar_figure(images, looks, map, fs::path(arguments_.text("--output")).filename()); });
}

}  // namespace startile::cli
