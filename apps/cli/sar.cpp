#include <nlohmann/json.hpp>
#include <numeric>
#include <startile/apps/cli/sar.hpp>
#include <startile/apps/formats/text.hpp>

namespace startile::cli {

std::vector<Option> sar_options() {
  return std::vector<Option>{
             {"--coherence", "FILE", "Also writes the interferogram's coherence, as float32"},
             {"--looks", "AxR", "Averages the interferogram over A lines by R samples (default 1x1)"},
             {"--frequency", "A|B", "Within an RSLC (default A)"},
             {"--pol", "HH", "Within an RSLC (default: the first present of HH, VV, HV, VH, RH, RV)"},
             {"--png", "[FILE.png]", "Also draws the amplitude, the fringes and the coherence (default: OUT.png)"}} +
         computing_options();
}

sar::Looks looks_from(const Arguments& arguments) {
  const std::string text = formats::lower_case(arguments.text("--looks", "1x1"));
  const formats::Words sides = formats::split_fields(text, 'x');
  if (sides.size() != 2)
    throw InputError("`--looks` is " + formats::in_quotes(text) + ", and must be AxR, such as 3x9");
  return {parse_count("--looks", sides[0], 1, sar::max_side), parse_count("--looks", sides[1], 1, sar::max_side)};
}

SarInputs::SarInputs(const Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const std::vector<std::string> frequencies{"A", "B"};
  const std::vector<std::string> polarisations{"HH", "VV", "HV", "VH", "RH", "RV"};
  choice = {frequencies[arguments.choice("--frequency", frequencies)],
            arguments.has("--pol") ? polarisations[arguments.choice("--pol", polarisations)] : "",
            invocation.memory_bytes() / 8};
}

formats::RasterFile SarInputs::open(const std::string& path) {
  formats::RasterFile file = formats::open_raster(path, choice);
  files.insert(files.end(), file.files.begin(), file.files.end());
  cache_bytes += file.cache_bytes;
  has_rslc |= file.is_rslc;
  return file;
}

void run_sar_job(Invocation& invocation, const SarInputs& inputs, const SarJob& job) {
  const Arguments& arguments = invocation.arguments();
  for (const std::string flag : {"--frequency", "--pol"}) {
    if (arguments.has(flag) && !inputs.has_rslc) invocation.warn({'`' + flag + "` has no effect: no input is an RSLC"});
  }
  Outputs& outputs = invocation.open_outputs(inputs.files);
  const Shape looked{job.shape.nx / job.looks.samples, job.shape.ny / job.looks.lines};
  formats::SarImages images;
  if (!job.slc.empty()) images.slc.emplace(outputs, job.slc, job.shape, "slc");
  if (!job.fringes.empty()) images.fringes.emplace(outputs, job.fringes, looked, "cpx");
  if (arguments.has("--coherence")) images.coherence.emplace(outputs, arguments.text("--coherence"), looked, "cor");
  OutputFile* picture =
      arguments.has("--png") ? outputs.create(arguments.text("--png", arguments.text("--output") + ".png")) : nullptr;

  invocation.start(job.loads);
  Graph& graph = invocation.new_graph();
  const std::shared_ptr<void> caches = graph.reserve(inputs.cache_bytes);
  const std::optional<Index> filled = job.submit(graph, images);
  const Run run = graph.finish();
  invocation.log("computed the images");

  outputs.synchronize();
  if (picture != nullptr) picture->append(images.quick_look());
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
