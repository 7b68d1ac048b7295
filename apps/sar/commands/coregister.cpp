#include <fmt/format.h>

#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/commands/files.hpp>
#include <startile/apps/sar/domain.hpp>
#include <startile/apps/sar/formats/stack/picture.hpp>

namespace startile::cli {

namespace {

formats::StackSettings stack_settings(const Inputs& inputs) {
  const Arguments& arguments = inputs.arguments();
  formats::StackSettings settings{.products = {arguments.text("REFERENCE")},
                                  .dem = arguments.text("--dem"),
                                  .folder = arguments.text("--output"),
                                  .geoid = arguments.text("--geoid"),
                                  .choice = {arguments.text("--orbits")},
                                  .refines = arguments.choice("--refine", {"auto", "none"}) == 0,
                                  .with_geometry = arguments.has("--geometry"),
                                  .with_offsets = arguments.has("--offsets"),
                                  .tile = inputs.tile(),
                                  .window = [&arguments](const Shape& grid) { return window_from(arguments, grid); }};
  std::ranges::copy(arguments.values.at("SECONDARY..."), std::back_inserter(settings.products));
  if (!arguments.has("--swaths")) return settings;
  std::string swaths = formats::lower_case(arguments.text("--swaths"));
  std::ranges::replace(swaths, ' ', ',');
  for (const std::string_view word : formats::split_fields(swaths, ',')) {
    if (!word.empty() || swaths.empty())
      settings.choice.swaths.insert(narrow(parse_count("--swaths", word.substr(word.starts_with("iw") ? 2 : 0), 1, 3)));
  }
  return settings;
}

/// Keeps the inputs' caches within the graph's memory while the job runs.
struct StackOnFiles : sar::CoregisterJob {
  const formats::SarInputFiles* files;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): the driver calls it by this type.
  sar::StackResult run(Graph& graph) const {
    const std::shared_ptr<void> caches = files->reserve_caches(graph);
    return CoregisterJob::run(graph);
  }
};

class CoregisterCommand {
 public:
  static Usage usage() {
    const std::vector<Option> own{
        {"REFERENCE", "", "A NISAR RSLC, or a Sentinel-1 IW SLC as a zip or a .SAFE folder", true},
        {"SECONDARY...", "", "The other dates' products, and any further slices of the reference", true},
        {"--dem", "DEM", "A height model in any projection, such as a GeoTIFF or a VRT of tiles", true},
        {"-o,--output", "DIR", "Writes SLC/DATE/DATE.slc and coregister.json. Dates that are there already are kept",
         true},
        {"--geoid", "GRID|none", "The geoid that the DEM's heights are above, or none if they are above the ellipsoid"},
        {"--orbits", "DIR|annotation", "For Sentinel-1: a folder of .EOF files, or the products' own state vectors"},
        {"--refine", "auto|none", "Measures each date's remaining shift from the pixels (default auto)"},
        {"--swaths", "1,2", "For Sentinel-1 (default: all of the reference's)"},
        {"--pol", "VV", "The polarisation (default: the first present of HH, VV, HV, VH, RH, RV)"},
        {"--frequency", "A|B", "Within a NISAR product (default A)"},
        window_option(),
        {"--geometry", "", "Also writes lon.rdr, lat.rdr, hgt.rdr and los.rdr in DIR/geom_reference"},
        {"--offsets", "", "Also writes azimuth.off and range.off in DIR/offsets/DATE"}};
    return {{"coregister"},
            "Puts radar images of many dates on one grid, from their orbits and a DEM",
            own + picture_options("each date's coherence and shifts", "DIR/coregister")};
  }

  explicit CoregisterCommand(Inputs& inputs)
      : inputs_(inputs), in_{choice_from(inputs.arguments())}, folder_(stack_settings(inputs), in_), pictures_(inputs) {
    add_files(in_, inputs);
    if (formats::is_present(folder_.summary_path())) inputs.add(folder_.summary_path(), as_earlier_model);
  }

  void open(CommandOutputs& outputs) {
    folder_.open(outputs, inputs_.ranks(), outputs.is_dry());
    const std::filesystem::path stem = folder_.summary_path().replace_extension();
    if (!outputs.is_dry() || inputs_.ranks().from_root([&] { return formats::is_folder(stem.parent_path()); }))
      pictures_.open(outputs, stem);
  }

  [[nodiscard]] StackOnFiles job() const { return {folder_.job(), &in_}; }

  ReportKeys write(const sar::StackResult& result, Console& console) {
    console.warn(folder_.write(result));
    console.log(fmt::format("computed {} new dates", folder_.new_dates().size()));
    pictures_.write([&] { return formats::stack_figure(folder_); });
    const auto& summary = folder_.summary();
    return {{"lines", summary["lines"]}, {"samples", summary["samples"]}, {"new_dates", folder_.new_dates()}};
  }

 private:
  const Inputs& inputs_;
  formats::SarInputFiles in_;
  formats::StackFolder folder_;
  PictureFiles pictures_;
};

}  // namespace

Command coregister_command() { return job_command<CoregisterCommand>(); }

}  // namespace startile::cli
