#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/radio/commands/clean_inputs.hpp>
#include <startile/apps/radio/commands/image_files.hpp>
#include <startile/apps/radio/commands/image_messages.hpp>
#include <startile/apps/radio/commands/model_runs.hpp>
#include <startile/apps/radio/commands/native_advice.hpp>
#include <startile/apps/radio/commands/native_line.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/radio/formats/placement.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::cli {

namespace {

/// Each interval is a job of its own. All are checked before the first runs, and their files appear together.
struct Interval {
  std::unique_ptr<radio::ObservationImageJob> imaging;  ///< Null if the interval has no rows. It holds the sets open.
  std::unique_ptr<radio::ObservationPredictJob> update;
  std::vector<radio::ImageStore> earlier_models;
  radio::ImagingResult result;
  std::vector<radio::Beam> beams;
};

class ImageCommand {
 public:
  /// The imaging, then the restoring, and then any prediction into the model column.
  struct Steps {
    ImageCommand* command;

    [[nodiscard]] std::vector<Load> loads() const {
      Forecast all;
      for (const Interval& interval : command->intervals_) {
        if (interval.imaging) all.add({"", interval.imaging->loads()});
      }
      return all.loads;
    }
    [[nodiscard]] Forecast forecast(const Machine& machine) const {
      Forecast all;
      for (const Interval& interval : command->intervals_) {
        if (interval.imaging) all.add(interval.imaging->forecast(machine));
        if (interval.update) all.add(interval.update->forecast(machine));
      }
      return all;
    }
    void run(Graph& graph) const { command->run(graph); }
  };

  ImageCommand(Inputs& inputs, SettingsReader read_settings)
      : inputs_(inputs), settings_(read_settings(inputs)), pictures_(inputs), intervals_(settings_.intervals_out) {
    settings_.selection.centre_tolerance = formats::centre_tolerance_pixels * settings_.request.field.dm;
    std::vector<std::string> sets = settings_.paths;
    if (settings_.is_wsclean) std::erase_if(sets, std::not_fn(formats::is_measurement_set));
    settings_.updates_model = settings_.updates_model && !sets.empty();
    if (!inputs.ranks().is_root()) return;
    // Rank 0 looks for other programs' locks on the sets before the ranks take their own, in `read_together`.
    settings_.selection.interval_starts = interval_starts(settings_);
    if (settings_.continues) check_model_intervals(settings_);
    if (settings_.updates_model) columns_ = ModelColumns(settings_, sets);
  }

  void read_together(Inputs& inputs) {
    const Ranks& ranks = inputs.ranks();
    settings_.selection.interval_starts = ranks.from_root([&] { return settings_.selection.interval_starts; });
    std::vector<radio::Observation> bands;
    ranks.together([&] { bands = open_for_imaging(inputs, settings_, layout_); });
    // Ranks may differ in their flags, and must not in their headers.
    layout_.labels.command =
        ranks.from_root([&] { return fmt::format("startile {}", fmt::join(inputs.words(), " ")); });
    const auto mask_for = open_mask(inputs, settings_, layout_);
    ranks.together([&] {
      for (Index t = 0; t < settings_.intervals_out; ++t) {
        intervals_[t].earlier_models = open_earlier_models(inputs, settings_, layout_, t);
        if (bands[t].empty()) continue;
        radio::Imaging imaging = imaging_of(t);
        imaging.mask_for = mask_for;
        intervals_[t].imaging =
            std::make_unique<radio::ObservationImageJob>(settings_.request, layout_.cut.groups_of(bands[t]), imaging);
      }
    });
    if (ranks.from_root([&] { return settings_.updates_model; })) plan_updates(ranks);
  }

  void open(CommandOutputs& outputs) {
    outputs_ = &outputs;
    pictures_.open(outputs, settings_.name);
    columns_.claim(outputs);
    if (outputs.is_dry()) create_files();
  }

  Steps job() { return {this}; }

  ReportKeys write(Console& console) {
    for (std::size_t t = 0; t < files_.size(); ++t) files_[t].finish(intervals_[t].result, intervals_[t].beams);
    const std::size_t shown = std::ranges::find_if(intervals_, has_samples) - intervals_.begin();
    pictures_.write([&] {
      formats::drawing::Figure figure = files_[shown].figure(intervals_[shown].beams);
      if (files_.size() > 1) figure.title += fmt::format(", interval t{:04} of {}", shown, files_.size());
      return figure;
    });
    if (settings_.updates_model) console.log("predicted " + settings_.model_column);
    return totals_.keys(settings_.request);
  }

 private:
  static bool has_samples(const Interval& interval) {
    return std::ranges::any_of(interval.result.outcomes,
                               [](const radio::Outcome& outcome) { return outcome.summary.weight_sum != 0; });
  }

  radio::Imaging imaging_of(Index t) {
    const Index count = settings_.polarizations();
    radio::Imaging imaging{settings_.weighting, settings_.cleaning};
    imaging.open_images = [this, t, count] {
      if (files_.empty()) create_files();
      std::vector<radio::ImageSet> sets = files_[t].stores();
      sets.resize(settings_.channels_out * count);
      return sets;
    };
    const ImageKinds kinds(settings_);
    imaging.stokes = settings_.selection.stokes;
    imaging.makes_dirty = kinds.dirty || (kinds.restored && !settings_.cleans());
    imaging.makes_psf = kinds.psf;
    imaging.allows_no_samples = settings_.intervals_out > 1;
    if (settings_.continues) {
      imaging.earlier_model_for = [this, t, count](std::size_t k, std::size_t p) {
        return intervals_[t].earlier_models[k * count + p];
      };
    }
    imaging.on_cycle = [this, t](const radio::CycleReport& report) {
      tell_of_cycle(inputs_.console(), settings_, t, report);
    };
    return imaging;
  }

  void plan_updates(const Ranks& ranks) {
    const std::vector<radio::Observation> bands = columns_.bands(settings_).by_interval();
    for (Index t = 0; t < settings_.intervals_out; ++t) {
      if (ranks.from_root([&] { return bands[t].empty(); })) continue;
      const auto model_for = [&own = intervals_[t], count = settings_.polarizations()](std::size_t k, std::size_t p) {
        const std::size_t image = k * count + p;
        return radio::ImageModel{own.earlier_models.empty() ? radio::ImageStore() : own.earlier_models[image],
                                 &own.result.outcomes[image].cleaned.model};
      };
      intervals_[t].update = std::make_unique<radio::ObservationPredictJob>(
          settings_.request, layout_.cut.groups_of(bands[t]), radio::Prediction{model_for, settings_.selection.stokes},
          ranks);
    }
  }

  /// The files take their room on the disk, so they are made only once the jobs are known to fit the memory.
  void create_files() {
    for (Index t = 0; t < settings_.intervals_out; ++t) files_.emplace_back(*outputs_, settings_, layout_, t);
  }

  void run(Graph& graph) {
    const Ranks& ranks = graph.ranks();
    // A job checks itself as it starts, which is enough if it is the only one. Imaging needs the most memory, so its
    // refusal must come first.
    for (const Interval& interval : intervals_) {
      if (interval.imaging && (intervals_.size() > 1 || interval.update)) interval.imaging->check_fits(graph);
    }
    for (const Interval& interval : intervals_) {
      if (interval.update) interval.update->check_fits(graph);
    }
    make_images(graph);
    outputs_->synchronize();
    ranks.together([&] {
      for (std::size_t t = 0; t < intervals_.size() && ranks.is_root(); ++t) complete(graph, files_[t], intervals_[t]);
    });
    ranks.barrier();  // casacore locks a set for writing only once no rank has it open for reading.
    for (const Interval& interval : intervals_) {
      if (interval.update) interval.update->run(graph);
    }
  }

  /// Runs the job, and adds the remark on the scale's unit to its refusal of baselines that are all too long.
  radio::ImagingResult run_interval(Graph& graph, const radio::ObservationImageJob& job) const {
    try {
      return job.run(graph);
    } catch (const InputError& error) {
      const std::string message = error.unspelled();
      if (message.ends_with("too long for this " + parameter("scale")))
        graph.ranks().together([&] { throw InputError(message + scale_remark(settings_)); });
      throw;
    }
  }

  void make_images(Graph& graph) {
    for (Index t = 0; t < settings_.intervals_out; ++t) {
      Interval& interval = intervals_[t];
      if (interval.imaging) interval.result = run_interval(graph, *interval.imaging);
      interval.imaging.reset();
      interval.result.outcomes.resize(settings_.channels_out * settings_.polarizations());
      totals_.add(interval.result, settings_.polarizations());
      tell_of_interval(inputs_, settings_, t, interval.result);
    }
    inputs_.check_unchanged();
    graph.ranks().together([&] {
      if (std::ranges::none_of(intervals_, has_samples)) {
        const bool are_too_long = totals_.summary().samples == 0 && totals_.summary().dropped_samples > 0;
        throw InputError("there are no usable samples in any interval" +
                         (are_too_long
                              ? ": every baseline is too long for this " + parameter("scale") + scale_remark(settings_)
                              : ""));
      }
      std::ranges::for_each(files_, &ImageFiles::check_finite);
    });
    tell_of_samples(inputs_, settings_, totals_.summary());
  }

  /// Writes an interval's means, models and restored images, and finds its beams.
  void complete(Graph& graph, const ImageFiles& files, Interval& interval) const {
    const radio::Field& field = settings_.request.field;
    radio::Restoring restoring{settings_.polarizations(), settings_.is_circular, settings_.beam,
                               settings_.weighting.taper_gaussian, interval.earlier_models};
    if (restoring.beam) {
      restoring.beam->major /= field.dm;
      restoring.beam->minor /= field.dm;
    } else if (!has_samples(interval)) {
      restoring.beam = {1, 1, 0};  // Any earlier models must still be written again.
    }
    interval.beams = radio::complete_images(graph, field, interval.result.outcomes, files.stores(), restoring);
    // As in WSClean, an image for which no PSF was made has a beam of 0.
    if (!settings_.beam && !(ImageKinds(settings_).psf && has_samples(interval)))
      std::ranges::fill(interval.beams, radio::Beam());
  }

  Inputs& inputs_;
  RadioSettings settings_;
  PictureFiles pictures_;
  ModelColumns columns_;
  ImageLayout layout_;
  std::vector<Interval> intervals_;
  Outputs* outputs_ = nullptr;
  std::vector<ImageFiles> files_;
  RadioTotals totals_;
};

}  // namespace

void run_imaging(Driver& driver, SettingsReader read_settings) { run_job<ImageCommand>(driver, read_settings); }

Command image_command() {
  const std::vector<Option> own{
      {"INPUT...", "", "Measurement Sets, UVFITS files or RICK directories, with one phase centre", true},
      {"-o,--output", "PREFIX", "Writes PREFIX-dirty.fits and -psf, and after CLEAN -model, -residual and -image",
       true}};
  return {{"image"},
          "Images radio visibilities, and cleans the image, as FITS",
          own + native_options(false) + picture_options("the images", "PREFIX") + radio_options() + computing_options(),
          [](Driver& driver) { run_imaging(driver, image_settings); },
          half_of_the_host,
          true,
          refuse_wsclean_syntax};
}

}  // namespace startile::cli
