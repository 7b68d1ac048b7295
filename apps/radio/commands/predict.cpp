#include <fmt/format.h>

#include <startile/apps/radio/commands/file_names.hpp>
#include <startile/apps/radio/commands/model_runs.hpp>
#include <startile/apps/radio/commands/native_advice.hpp>
#include <startile/apps/radio/commands/native_line.hpp>
#include <startile/apps/radio/commands/recordings.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/radio/formats/bands.hpp>
#include <startile/apps/radio/formats/placement.hpp>
#include <startile/apps/radio/formats/sky_model.hpp>

namespace startile::cli {

using formats::ModelPlanes;

namespace {

/// The model of one interval.
struct Model {
  std::vector<int> stokes;
  std::vector<ModelPlanes> planes;  ///< For each of `stokes`.
};

/// `names` has the files of each polarisation in the settings. If those were left at their default, the model has every
/// polarisation in which its files have flux.
Model open_model(const RadioSettings& settings, const std::vector<ModelNames>& names,
                 const formats::PhaseCentre& centre) {
  Model model;
  const auto add = [&](int stokes, const ModelNames& own) {
    model.stokes.push_back(stokes);
    model.planes.emplace_back(own.paths, formats::ModelReading{centre, settings.request.method, settings.model_jansky,
                                                               stokes, own.has_stokes});
    if (model.planes.back().is_like(model.planes[0])) return;
    throw InputError(fmt::format("{} does not have the pixels and the frequencies of {}", model.planes.back().name(),
                                 model.planes[0].name()));
  };
  for (std::size_t p = 0; p < names.size(); ++p) add(settings.selection.stokes[p], names[p]);
  if (settings.names_stokes) return model;
  for (const int stokes : model.planes[0].other_stokes()) add(stokes, names[0]);
  return model;
}

/// Returns the size of a model's pixels, as a square field, which says how well phase centres must agree.
radio::Field pixels_of(const std::filesystem::path& model) {
  const std::shared_ptr<formats::SkyImage> image = formats::open_sky_image(model, "model");
  if (!image->coordinates) return {};
  const double side = std::hypot(image->coordinates->along_y[0], image->coordinates->along_y[1]);
  return {image->nx, image->ny, -side, side};
}

/// The prediction of each interval that has rows, one after another.
struct Predictions {
  std::vector<radio::ObservationPredictJob> jobs;

  [[nodiscard]] std::vector<Load> loads() const {
    Forecast all;
    for (const auto& job : jobs) all.add({"", job.loads()});
    return all.loads;
  }
  [[nodiscard]] Forecast forecast(const Machine& machine) const {
    Forecast all;
    for (const auto& job : jobs) all.add(job.forecast(machine));
    return all;
  }
  RadioTotals run(Graph& graph) const {
    for (std::size_t t = 1; t < jobs.size(); ++t) jobs[t].check_fits(graph);
    RadioTotals totals;
    for (const auto& job : jobs) {
      for (const radio::Outcome& outcome : job.run(graph)) totals.add(outcome);
    }
    return totals;
  }
};

class PredictCommand {
 public:
  PredictCommand(Inputs& inputs, SettingsReader read_settings)
      : settings_(read_settings(inputs)), names_(settings_.intervals_out) {
    for (Index t = 0; t < settings_.intervals_out; ++t) {
      for (const int stokes : settings_.selection.stokes) {
        for (const auto& path : names_[t].emplace_back(model_names(settings_, t, stokes)).paths)
          inputs.add(path, as_model);
      }
    }
    if (inputs.ranks().is_root()) open_sets(inputs);
  }

  void read_together(Inputs& inputs) {
    const Ranks& ranks = inputs.ranks();
    const formats::PhaseCentre centre = ranks.from_root([&] { return centre_of(0); });
    for (Index t = 0; t < settings_.intervals_out; ++t) {
      Model model;
      radio::Request request = settings_.request;
      ranks.together([&] {
        model = open_model(settings_, names_[t], centre);
        request.field = model.planes[0].field();
        radio::check(request);
      });
      std::vector<radio::ChannelGroup> groups;
      const std::vector<Index> used =
          ranks.from_root([&] { return share_channels(bands_[t], model.planes[0], groups); });
      if (used.empty()) continue;
      ranks.together([&] {
        for (const ModelPlanes& planes : model.planes) {
          for (const Index plane : used) planes.check_pixels(plane);
        }
      });
      const auto model_for = [planes = model.planes, used](std::size_t k, std::size_t p) {
        return radio::ImageModel{planes[p].store(used[k])};
      };
      predictions_.jobs.emplace_back(request, groups, radio::Prediction{model_for, model.stokes}, ranks);
    }
  }

  void open(CommandOutputs& outputs) const { columns_.claim(outputs); }
  [[nodiscard]] Predictions job() const { return predictions_; }

  ReportKeys write(const RadioTotals& totals, Console& console) const {
    console.log("predicted " + settings_.model_column);
    return totals.keys(settings_.request);
  }

 private:
  [[nodiscard]] formats::PhaseCentre centre_of(std::size_t set) const {
    return columns_.opened.sets[set].centre.value_or(formats::PhaseCentre());
  }

  void open_sets(Inputs& inputs) {
    const radio::Field pixels = pixels_of(names_[0][0].paths[0]);
    settings_.selection.centre_tolerance = formats::centre_tolerance_pixels * pixels.dm;
    settings_.selection.interval_starts = interval_starts(settings_);
    check_model_intervals(settings_);
    const std::vector<std::string>& paths = settings_.paths;
    columns_ = ModelColumns(settings_, paths);
    for (std::size_t k = 0; k < paths.size(); ++k) {
      const formats::Recording& set = columns_.opened.sets[k];
      add_recording(inputs, paths[k], set, on_first_rank);
      if (k > 0) formats::check_same_centre(paths[0], centre_of(0), paths[k], centre_of(k), pixels);
      spectral_frames_.insert(set.spectral_frames.begin(), set.spectral_frames.end());
    }
    ChosenBands chosen = columns_.bands(settings_);
    chosen.finish();
    all_bands_ = chosen.all();
    bands_ = chosen.by_interval();
  }

  /// Fills `groups` with the channels that each plane of the model serves, and returns those planes. A plane that
  /// serves no channel is left out.
  std::vector<Index> share_channels(radio::Observation bands, const ModelPlanes& model,
                                    std::vector<radio::ChannelGroup>& groups) {
    if (bands.empty()) return {};
    std::map<const radio::SpectralWindow*, std::shared_ptr<radio::SpectralWindow>> turned;
    for (radio::Band& band : bands)
      band.window = turned.try_emplace(band.window.get(), model.turned(band.window)).first->second;
    if (model.goes_by_frequency()) {
      model.check_spectral_frames(spectral_frames_);
      groups = radio::group_channels(bands, model.size(), [&](double hz) { return model.plane_for(hz); });
    } else {
      if (!cut_) cut_.emplace(all_bands_, settings_.channels_out);
      groups = cut_->groups_of(bands);
    }
    std::vector<Index> planes;
    for (Index plane = 0; plane < std::ssize(groups); ++plane) {
      if (!groups[plane].observation.empty()) planes.push_back(plane);
    }
    std::erase_if(groups, [](const radio::ChannelGroup& group) { return group.observation.empty(); });
    return planes;
  }

  RadioSettings settings_;
  std::vector<std::vector<ModelNames>> names_;  // By interval and polarisation.
  Predictions predictions_;

  // Only rank 0 has the rest.
  ModelColumns columns_;
  std::set<std::string> spectral_frames_;
  radio::Observation all_bands_;
  std::vector<radio::Observation> bands_;  // By interval.
  std::optional<ChannelCut> cut_;          // For models that go by their order.
};

}  // namespace

void run_prediction(Driver& driver, SettingsReader read_settings) { run_job<PredictCommand>(driver, read_settings); }

Command predict_command() {
  const std::vector<Option> own{
      {"MODEL", "",
       "A FITS image or cube in Jy per pixel, or the PREFIX of the models that `image` wrote with the same "
       "--channels-out, --pol and --intervals-out",
       true},
      {"MS...", "", "Measurement Sets with one phase centre, which are changed in place", true}};
  return {{"predict"},
          "A model image's visibilities, into Measurement Sets",
          own + native_options(true) + radio_options() + computing_options(),
          [](Driver& driver) { run_prediction(driver, predict_settings); },
          half_of_the_host,
          true,
          refuse_wsclean_syntax};
}

}  // namespace startile::cli
