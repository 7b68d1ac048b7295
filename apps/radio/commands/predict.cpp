#include <fmt/format.h>

#include <startile/apps/formats/paths.hpp>
#include <startile/apps/formats/text.hpp>
#include <startile/apps/radio/commands/options.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/radio/formats/sky_model.hpp>
#include <startile/runtime/error.hpp>

namespace startile::cli {

namespace fs = std::filesystem;
using formats::ModelPlanes;

namespace {

/// Returns the name of model k of a family. `given` is the prefix of PREFIX-0000-model.fits and so on, or a name of
/// that family.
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

/// Fills `groups` with the channels that each plane of the model serves, and returns those planes. A plane that serves
/// no channel is left out.
std::vector<Index> share_channels(const Arguments& arguments, const formats::Recording& set, const ModelPlanes& model,
                                  std::vector<radio::ChannelGroup>& groups) {
  radio::Observation all;
  for (const auto& window : set.windows) all.push_back({model.turned(window), 0, window->channel_count()});
  if (model.goes_by_frequency()) model.check_spectral_frames(set.spectral_frames);
  groups = model.goes_by_frequency()
               ? radio::group_channels(all, model.size(), [&](double hz) { return model.plane_for(hz); })
               : channel_groups(arguments, all);
  std::vector<Index> planes;
  for (Index plane = 0; plane < std::ssize(groups); ++plane) {
    if (!groups[plane].observation.empty()) planes.push_back(plane);
  }
  std::erase_if(groups, [](const radio::ChannelGroup& group) { return group.observation.empty(); });
  return planes;
}

class PredictCommand {
 public:
  static Usage usage();

  explicit PredictCommand(Inputs& inputs)
      : request_(radio_request(inputs)),
        names_(model_names(inputs.arguments())),
        jansky_(stated_unit(inputs.arguments())) {
    for (const fs::path& name : names_) inputs.add(name, as_model);
    if (!inputs.ranks().is_root()) return;
    const Arguments& arguments = inputs.arguments();
    const std::string set = arguments.text("MS");
    column_ = {
        formats::open_for_writing({set}, {.fields = field_number(arguments), .column = arguments.text("--column")}),
        {set}};
    add_recording(inputs, set, column_.opened.sets[0], on_first_rank);
  }

  void read_together(Inputs& inputs) {
    const Ranks& ranks = inputs.ranks();
    const std::vector<formats::Recording>& sets = column_.opened.sets;
    const formats::PhaseCentre centre =
        ranks.from_root([&] { return sets[0].centre.value_or(formats::PhaseCentre()); });
    std::shared_ptr<const ModelPlanes> model;
    ranks.together([&] {
      model = std::make_shared<ModelPlanes>(names_, formats::ModelReading{centre, request_.method, jansky_});
      if (!model->other_stokes().empty()) throw InputError(model->name() + ": it has polarised flux");
      request_.field = model->field();
      radio::check(request_);
    });
    std::vector<radio::ChannelGroup> groups;
    const std::vector<Index> planes =
        ranks.from_root([&] { return share_channels(inputs.arguments(), sets[0], *model, groups); });
    ranks.together([&] {
      for (const Index plane : planes) model->check_pixels(plane);
    });
    const auto model_for = [model, planes](std::size_t group) { return model->store(planes[group]); };
    const radio::Prediction prediction{
        [model_for](std::size_t k, std::size_t) { return radio::ImageModel{model_for(k)}; }};
    job_ = std::make_unique<radio::ObservationPredictJob>(request_, groups, prediction, ranks);
  }

  void open(CommandOutputs& outputs) const { column_.claim(outputs); }
  [[nodiscard]] radio::ObservationPredictJob job() const { return *job_; }

  ReportKeys write(const std::vector<radio::Outcome>& outcomes, Console& console) const {
    column_.opened.commit();
    console.log("wrote the visibilities");
    return radio_keys(request_, outcomes);
  }

 private:
  radio::Request request_;
  std::vector<fs::path> names_;
  std::optional<double> jansky_;
  ModelColumns column_;
  std::unique_ptr<radio::ObservationPredictJob> job_;
};

Usage PredictCommand::usage() {
  const std::vector<Option> own{
      {"MODEL", "",
       "A FITS image or cube in Jy per pixel. With --channels-out, the PREFIX of PREFIX-0000-model.fits and so on",
       true},
      {"MS", "", "The Measurement Set, which is changed in place", true},
      {"--column", "NAME", "The column to overwrite or create (default MODEL_DATA)"},
      {"--channels-out", "K", "The number of models. Each channel takes the model whose band holds it"},
      {"--model-unit", "UNIT", "The unit of the model's pixels, such as Jy/pixel or mJy/pixel, in place of its BUNIT"}};
  return {{"predict"}, "A model image's visibilities, into a Measurement Set", own + radio_options(), half_of_the_host};
}

}  // namespace

Command predict_command() { return job_command<PredictCommand>(); }

}  // namespace startile::cli
