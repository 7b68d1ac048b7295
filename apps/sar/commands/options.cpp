#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/sar/commands/options.hpp>
#include <startile/apps/sar/formats/picture.hpp>

namespace startile::cli {

std::vector<Option> sar_options() {
  return std::vector<Option>{
             {"--coherence", "FILE", "Also writes the interferogram's coherence, as float32"},
             {"--looks", "AxR", "Averages the interferogram over A lines by R samples (default 1x1)"},
             {"--frequency", "A|B", "Within a NISAR product (default A)"},
             {"--pol", "HH", "Within an HDF5 product (default: the first present of HH, VV, HV, VH, RH, RV)"}} +
         picture_options("the amplitude, the fringes and the coherence", "OUT") + computing_options();
}

sar::Looks looks_from(const Arguments& arguments) {
  const std::string text = formats::lower_case(arguments.text("--looks", "1x1"));
  const formats::Words sides = formats::split_fields(text, 'x');
  if (sides.size() != 2)
    throw InputError("`--looks` is " + formats::in_quotes(text) + ", and must be AxR, such as 3x9");
  return {parse_count("--looks A", sides[0], 1, sar::max_side), parse_count("--looks R", sides[1], 1, sar::max_side)};
}

SarInputs::SarInputs(const Arguments& arguments) {
  const std::vector<std::string> frequencies{"A", "B"};
  const std::vector<std::string> polarisations{"HH", "VV", "HV", "VH", "RH", "RV"};
  choice = {arguments.has("--frequency") ? frequencies[arguments.choice("--frequency", frequencies)] : "",
            arguments.has("--pol") ? polarisations[arguments.choice("--pol", polarisations)] : ""};
}

formats::RasterFile SarInputs::open(const std::string& path) {
  formats::RasterFile file = formats::open_raster(path, choice);
  files.insert(files.end(), file.files.begin(), file.files.end());
  if (file.limit_memory) memory_limits.push_back(file.limit_memory);
  if (!grid) grid = file.grid;
  if (choice.frequency.empty()) choice.frequency = file.chosen.frequency;
  if (choice.polarisation.empty()) choice.polarisation = file.chosen.polarisation;
  uses_frequency = uses_frequency || (!choice.frequency.empty() && file.chosen.frequency == choice.frequency);
  uses_polarisation =
      uses_polarisation || (!choice.polarisation.empty() && file.chosen.polarisation == choice.polarisation);
  summary +=
      fmt::format("{} {} {} {} {} {};", file.raster.lines, file.raster.samples, static_cast<int>(file.raster.type),
                  fmt::join(file.coding.marks, ","), file.coding.scale, file.coding.offset);
  return file;
}

void run_sar_job(Invocation& invocation, const SarInputs& inputs, const SarJob& job) {
  const Arguments& arguments = invocation.arguments();
  invocation.check_same("an image's header, a product or `--params`", std::as_bytes(std::span(inputs.summary)));
  invocation.ranks().together([&] {
    if (arguments.has("--frequency") && !inputs.uses_frequency)
      throw InputError("`--frequency` cannot act, since no input is a NISAR product to choose within: leave it out");
    if (arguments.has("--pol") && !inputs.uses_polarisation)
      throw InputError("`--pol` cannot act, since no image is an HDF5 product to choose within: leave it out");
    for (const std::string& name : {job.slc, job.fringes, arguments.text("--coherence")}) {
      const std::string ending = formats::lower_case(std::filesystem::path(name).extension().string());
      for (const char* other : {".npy", ".tif", ".tiff", ".h5", ".vrt", ".xml", ".hdr"}) {
        if (ending == other)
          throw InputError(fmt::format("{} would hold bare pixels, so it cannot end in {}", name, other));
      }
    }
  });
  for (const std::filesystem::path& file : inputs.files) {
    // These have been read, and a stack's other steps write them anew.
    const std::string ending = formats::lower_case(file.extension().string());
    if (ending != ".xml" && ending != ".vrt" && ending != ".hdr" && file != arguments.text("--params"))
      invocation.watch(file);
  }
  Outputs& outputs = invocation.open_outputs(inputs.files);
  const Shape looked{job.shape.nx / job.looks.samples, job.shape.ny / job.looks.lines};
  formats::SarImages images;
  if (!job.slc.empty()) images.slc.emplace(outputs, job.slc, job.shape, "slc");
  if (!job.fringes.empty()) images.fringes.emplace(outputs, job.fringes, looked, "cpx");
  if (arguments.has("--coherence")) images.coherence.emplace(outputs, arguments.text("--coherence"), looked, "cor");
  const PictureFiles pictures(invocation, arguments.text("--output"));

  const Outline outline{job.loads, [&](const Machine& machine) { return job.forecast(machine, images); }};
  Graph* graph = invocation.begin(outline);
  if (graph == nullptr) return;
  const Index share = std::min<Index>(graph->own_rank().memory_bytes / 8, 1 << 30);
  std::shared_ptr<void> caches;
  invocation.ranks().together([&] {
    Index bytes = 0;
    for (const auto& limit : inputs.memory_limits) bytes += limit(share);
    caches = graph->reserve(bytes);
  });
  const std::optional<Index> filled = job.submit(*graph, images);
  const Run run = graph->finish();
  invocation.log("computed the images");

  outputs.synchronize();
  pictures.write([&] {
    // Resampling moves the pixels off its input's map.
    return formats::sar_figure(images, job.looks, images.slc ? std::nullopt : inputs.grid,
                               std::filesystem::path(arguments.text("--output")).filename().string());
  });
  const Shape& shape = images.slc ? job.shape : looked;
  nlohmann::ordered_json keys{{"lines", shape.ny}, {"samples", shape.nx}};
  if (filled) {
    const std::vector<Index> counts = invocation.ranks().all_gather(*filled);
    const Index total = std::reduce(counts.begin(), counts.end());
    keys["filled_pixels"] = total;
    if (total == shape.size()) invocation.warn({"every pixel is filled: no offset leads into the secondary"});
  }
  invocation.finish(run, keys);
}

}  // namespace startile::cli
