#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/radio/commands/options.hpp>
#include <startile/apps/radio/formats/sky_model.hpp>
#include <startile/runtime/error.hpp>

namespace startile::cli {

namespace fs = std::filesystem;
using formats::ModelPlanes;
using radio::detail::Outcome;

namespace {

/// Model k of a family. `given` is the prefix of PREFIX-0000-model.fits and so on, or a name of that family.
fs::path family_member(const std::string& given, Index k) {
  std::string prefix = given;
  std::string ending = "-model.fits";
  if (given.ends_with(".fits")) {
    const std::string own = fs::path(given).filename();
    ending = own.substr(own.rfind('-') != std::string::npos ? own.rfind('-') : own.size() - 5);
    prefix.resize(given.size() - ending.size());
    if (ending == "-0000.fits") prefix += std::exchange(ending, ".fits").substr(0, 5);
    if (prefix.ends_with("-0000") || prefix.ends_with("-MFS")) prefix.resize(prefix.rfind('-'));
  }
  return fmt::format("{}-{:04}{}", prefix, k, ending);
}

/// A single model may be named by the prefix of PREFIX-model.fits.
std::vector<fs::path> model_names(const Arguments& arguments) {
  const std::string given = arguments.text("MODEL");
  const Index count = arguments.count("--channels-out", 1, 1, most_channels_out);
  const bool is_file = formats::is_present(given) && !formats::is_folder(given);
  if (count > 1 && is_file && !formats::is_present(family_member(given, 0))) {
    throw InputError(
        fmt::format("`--channels-out` counts the files of a family, and there is no {}: drop it to predict {} alone",
                    family_member(given, 0).string(), given));
  }
  if (count == 1) {
    if (is_file) return {given};
    if (formats::is_present(given + "-model.fits")) return {given + "-model.fits"};
    if (!formats::is_present(family_member(given, 0))) return {given};
  }
  Index present = count;
  while (present <= most_channels_out && formats::is_present(family_member(given, present))) ++present;
  if (present > count) {
    throw InputError(
        fmt::format("the models run up to {}, and `--channels-out` is {}: give `--channels-out {}`, or "
                    "remove the models of an earlier run",
                    family_member(given, present - 1).string(), count, present));
  }
  std::vector<fs::path> names;
  names.reserve(count);
  for (Index k = 0; k < count; ++k) names.push_back(family_member(given, k));
  return names;
}

std::optional<double> stated_unit(const Arguments& arguments) {
  if (!arguments.has("--model-unit")) return {};
  const std::string unit = arguments.text("--model-unit");
  if (const std::optional<double> jansky = formats::jansky_per_pixel(unit)) return jansky;
  throw InputError("`--model-unit` is " + formats::in_quotes(unit) + ", and must be such as Jy/pixel or mJy/pixel");
}

/// Fills `runs` with the channels that each plane of the model serves, and returns those planes. A plane that serves
/// none has no run.
std::vector<Index> share_channels(const Arguments& arguments, const formats::Recording& set, const ModelPlanes& model,
                                  std::vector<ChannelRun>& runs) {
  radio::detail::Observation all;
  for (const auto& window : set.windows) all.push_back({model.turned(window), 0, window->channel_count()});
  if (model.goes_by_frequency()) model.check_spectral_frames(set.spectral_frames);
  runs = model.goes_by_frequency() ? runs_by(all, model.size(), [&](double hz) { return model.plane_for(hz); })
                                   : channel_runs(arguments, all);
  std::vector<Index> planes;
  for (Index plane = 0; plane < std::ssize(runs); ++plane) {
    if (!runs[plane].observation.empty()) planes.push_back(plane);
  }
  std::erase_if(runs, [](const ChannelRun& run) { return run.observation.empty(); });
  return planes;
}

template <class V>
Outcome predict_run(Graph& graph, const radio::Request& request, const ChannelRun& run,
                    const std::shared_ptr<const ModelPlanes>& model, Index plane) {
  const radio::detail::PixelSource<V> source = [&](const Box& box) {
    Tile<V> band = graph.tile_on<V>(0, {box.nx, box.ny});
    graph.read(radio::detail::fits_reading_name, band,
               [model, plane, box](Out<V> pixels) { model->read<V>(plane, box, pixels); });
    return band;
  };
  return radio::detail::predict_observation<V>(graph, request, run.survey, run.observation, source);
}

void run(Invocation& invocation) {
  const Arguments& arguments = invocation.arguments();
  const Ranks& ranks = invocation.ranks();
  radio::Request request;
  std::vector<fs::path> names;
  std::optional<double> jansky;
  formats::MeasurementSets target;  // Only rank 0 opens the set.
  ranks.together([&] {
    request = radio_request(invocation);
    names = model_names(arguments);
    jansky = stated_unit(arguments);
    if (!ranks.is_root()) return;
    target = formats::open_for_writing({arguments.text("MS")},
                                       {.field = field_number(arguments), .column = arguments.text("--column")});
    note_input(invocation, arguments.text("MS"), target.sets[0]);
  });
  const formats::PhaseCentre centre =
      ranks.from_root([&] { return target.sets[0].centre.value_or(formats::PhaseCentre()); });
  std::shared_ptr<const ModelPlanes> model;
  ranks.together([&] {
    for (const fs::path& name : names) invocation.watch(name);
    model = std::make_shared<ModelPlanes>(names, jansky, centre, request.method);
    request.field = model->field();
    radio::detail::check(request);
  });
  std::vector<ChannelRun> runs;
  const std::vector<Index> planes =
      ranks.from_root([&] { return share_channels(arguments, target.sets[0], *model, runs); });
  runs.resize(planes.size());
  invocation.read([&] {
    for (const Index plane : planes) model->check_pixels(plane);
  });
  survey_for_predict(ranks, request, runs);

  names.emplace_back(arguments.text("MS"));
  Outputs& outputs = invocation.open_outputs(names);
  outputs.will_change(names.back());
  for (const std::string& part : invocation.parts()) outputs.will_change(part);
  const std::vector<ChannelRun> none;
  const Outline outline = outline_of(request, runs, none);
  Graph* graph = invocation.begin(outline);
  if (graph == nullptr) return;
  check_plans(*graph, request, runs);
  std::vector<Outcome> outcomes;
  for (const ChannelRun& each : runs) {
    outcomes.push_back((each.survey.is_double ? predict_run<double> : predict_run<float>)(*graph, request, each, model,
                                                                                          planes[outcomes.size()]));
    graph->wait();
  }
  const Run done = graph->finish();
  invocation.end_reading();
  ranks.together([&] {
    if (target.commit) target.commit();
  });
  invocation.log("wrote the visibilities");
  invocation.finish(done, radio_keys(request, outcomes));
}

}  // namespace

Command predict_command() {
  const std::vector<Option> own{
      {"MODEL", "",
       "A FITS image or cube in Jy per pixel. With --channels-out, the PREFIX of PREFIX-0000-model.fits and so on",
       true},
      {"MS", "", "The Measurement Set, which is changed in place", true},
      {"--column", "NAME", "The column to overwrite or create (default MODEL_DATA)"},
      {"--channels-out", "K", "The number of models. Each channel takes the model whose band holds it"},
      {"--model-unit", "UNIT", "The unit of the model's pixels, such as Jy/pixel or mJy/pixel, in place of its BUNIT"}};
  return {{"predict"},
          "A model image's visibilities, into a Measurement Set",
          own + radio_options() + computing_options(),
          run,
          true};
}

}  // namespace startile::cli
