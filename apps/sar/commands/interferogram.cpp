#include <startile/apps/sar/commands/options.hpp>

namespace startile::cli {

namespace {

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  std::optional<SarInputs> inputs;
  sar::Pair pair;
  SarJob job;
  invocation.read([&] {
    inputs.emplace(arguments);
    const formats::RasterFile first = inputs->open(arguments.text("A"));
    const formats::RasterFile second = inputs->open(arguments.text("B"));
    formats::check_same_grid(first, second);
    pair = {first.raster, second.raster, looks_from(arguments), invocation.tile()};
    job = {
        {pair.reference.samples, pair.reference.lines}, pair.looks, "", arguments.text("--output"), sar::loads(pair)};
  });
  job.submit = [&](Graph& graph, const formats::SarImages& images) {
    sar::interferogram(graph, pair, images.interferogram());
    return std::nullopt;
  };
  job.forecast = [&](const Machine& machine, const formats::SarImages& images) {
    return sar::forecast(machine, pair, images.interferogram());
  };
  run_sar_job(invocation, *inputs, job);
}

}  // namespace

Command interferogram_command() {
  const std::vector<Option> own{
      {"A", "", "The reference SLC", true},
      {"B", "", "An SLC on the same grid", true},
      {"-o,--output", "OUT", "Writes the mean of A * conj(B) over each look, as complex64", true}};
  return {{"interferogram"},
          "The interferogram and coherence of two radar images on one grid",
          own + sar_options(),
          run,
          true};
}

}  // namespace startile::cli
