#include <fmt/format.h>
#include <fmt/ranges.h>

#include <startile/apps/cli/pictures.hpp>
#include <startile/apps/radio/commands/image_files.hpp>
#include <startile/apps/radio/domain.hpp>
#include <startile/apps/radio/formats/mask.hpp>
#include <startile/tasks/radio/restore.hpp>

namespace startile::cli {

namespace {

void tell_of(Console& console, const radio::Cleaned& cleaned, const std::string& which) {
  constexpr std::array endings{"", "the threshold", "`--niter`", "`--nmiter`", "its best model"};
  console.log(fmt::format(
      "CLEAN{} stopped at {}: {} components, {} major cycles of which {} were undone, and a residual peak of {:.3g} Jy",
      which, endings.at(static_cast<std::size_t>(cleaned.ending)), cleaned.components, cleaned.major_cycles,
      cleaned.retreats, cleaned.peak));
  using Ending = radio::Cleaned::Ending;
  if (cleaned.ending == Ending::divergence || (cleaned.ending == Ending::cycles && cleaned.retreats > 0)) {
    console.warn(
        {fmt::format("CLEAN{} diverged, and stopped with a residual peak of {:.3g} Jy: try a lower `--mgain` and a "
                     "higher `--nmiter`, or a mask",
                     which, cleaned.peak)});
  }
}

class ImageCommand {
 public:
  /// The imaging, then the restoring, and with `--update-model` the prediction.
  struct Steps {
    ImageCommand* command;

    [[nodiscard]] std::vector<Load> loads() const { return command->imaging_->loads(); }
    [[nodiscard]] Forecast forecast(const Machine& machine) const {
      Forecast all = command->imaging_->forecast(machine);
      if (command->update_) all.add(command->update_->forecast(machine));
      return all;
    }
    void run(Graph& graph) const { command->run(graph); }
  };

  static Usage usage();

  explicit ImageCommand(Inputs& inputs)
      : inputs_(inputs), arguments_(inputs.arguments()), settings_(image_settings(inputs)), pictures_(inputs) {
    // Rank 0 looks for other programs' locks on the sets before the ranks take their own, in `read_together`.
    if (updates_model() && inputs.ranks().is_root()) columns_ = open_model_columns(arguments_);
  }

  void read_together(Inputs& inputs) {
    const Ranks& ranks = inputs.ranks();
    std::vector<radio::ChannelGroup> to_update;
    ranks.together([&] {
      if (!columns_.paths.empty()) to_update = model_channels(arguments_, columns_);
      groups_ = open_channels(inputs, settings_.labels);
      radio::Imaging imaging{settings_.weighting, settings_.cleaning, [this] { return open_images(); }};
      if (arguments_.has("--mask") && ranks.is_root()) inputs.add(arguments_.text("--mask"), on_first_rank);
      if (arguments_.has("--mask") && settings_.cleans()) {
        const auto mask =
            std::make_shared<formats::CleanMask>(arguments_.text("--mask"), settings_.labels, frequency_bands(groups_));
        imaging.mask_for = [mask](std::size_t group) { return mask->pixels_for(group); };
      }
      imaging_ = std::make_unique<radio::ObservationImageJob>(settings_.request, groups_, imaging);
      for (radio::ChannelGroup& group : groups_) group.observation.clear();
    });
    // Ranks may differ in their flags, and must not in their headers.
    settings_.labels.command =
        ranks.from_root([&] { return fmt::format("startile {}", fmt::join(inputs.words(), " ")); });
    const auto model_for = [this](std::size_t group, std::size_t) {
      return radio::ImageModel{{}, &outcomes_[group].cleaned.model};
    };
    if (updates_model())
      update_ = std::make_unique<radio::ObservationPredictJob>(settings_.request, to_update,
                                                               radio::Prediction{model_for}, ranks);
  }

  void open(CommandOutputs& outputs) {
    outputs_ = &outputs;
    pictures_.open(outputs, arguments_.text("--output"));
    columns_.claim(outputs);
    if (outputs.is_dry()) create_files();
  }

  Steps job() { return {this}; }

  ReportKeys write(Console& console) {
    for (std::size_t k = 0; k < files_.size(); ++k) files_[k].set_beam(beams_[k]);
    pictures_.write([&] { return files_.back().figure(beams_.back()); });
    if (update_) {
      columns_.opened.commit();
      console.log("wrote MODEL_DATA");
    }
    return radio_keys(settings_.request, outcomes_);
  }

 private:
  [[nodiscard]] bool updates_model() const { return arguments_.has("--update-model"); }

  void create_files() { files_ = create_image_files(*outputs_, arguments_.text("--output"), settings_, groups_); }

  /// The files take their room on the disk, so they are made only once the job is known to fit the memory.
  std::vector<radio::ImageSet> open_images() {
    create_files();
    for (const ImageFiles& files : files_) stores_.push_back(files.stores());
    return stores_;
  }

  void run(Graph& graph) {
    const Ranks& ranks = graph.ranks();
    if (update_) {
      imaging_->check_fits(graph);  // Imaging needs the most memory, so its refusal must come first.
      update_->check_fits(graph);
    }
    outcomes_ = imaging_->run(graph).outcomes;
    inputs_.check_unchanged();
    ranks.together([&] { std::ranges::for_each(files_, &ImageFiles::check_finite); });
    tell_of_samples(inputs_.console());
    outputs_->synchronize();
    ranks.together([&] {
      if (!ranks.is_root()) return;
      beams_ = radio::complete_images(
          graph, settings_.request.field, outcomes_, stores_,
          {.circular_beam = arguments_.has("--circular-beam"), .taper_gaussian = settings_.weighting.taper_gaussian});
    });
    if (!update_) return;
    imaging_.reset();  // casacore locks a set for writing only once no rank has it open for reading.
    ranks.barrier();
    update_->run(graph);
  }

  void tell_of_samples(Console& console) const {
    for (std::size_t k = 0; k < outcomes_.size(); ++k) {
      if (outcomes_[k].summary.weight_sum == 0)
        console.warn({fmt::format("output channel {} has no usable samples: its images are 0", k)});
    }
    const radio::Summary all = radio::combined(outcomes_).summary;
    if (all.dropped_samples > 0) {
      console.warn({fmt::format(
          "dropped {} samples of {}, whose baselines are too long for these pixels: a smaller `--scale` keeps them",
          all.dropped_samples, all.dropped_samples + all.samples)});
    }
    console.log(fmt::format("imaged {} samples, with {} weights", all.samples,
                            arguments_.text("--weight", arguments_.has("--robust") ? "briggs" : "natural")));
    for (std::size_t k = 0; k < outcomes_.size() && settings_.cleans(); ++k)
      tell_of(console, outcomes_[k].cleaned, outcomes_.size() > 1 ? fmt::format(" of output channel {}", k) : "");
  }

  Inputs& inputs_;
  const Arguments& arguments_;
  ImageSettings settings_;
  PictureFiles pictures_;
  ModelColumns columns_;
  std::vector<radio::ChannelGroup>
      groups_;  // Only their frequencies are kept, so that `imaging_` alone holds the sets.
  std::unique_ptr<radio::ObservationImageJob> imaging_;
  std::unique_ptr<radio::ObservationPredictJob> update_;
  Outputs* outputs_ = nullptr;
  std::vector<ImageFiles> files_;
  std::vector<radio::ImageSet> stores_;
  std::vector<radio::Outcome> outcomes_;
  std::vector<radio::Beam> beams_;
};

Usage ImageCommand::usage() {
  const std::vector<Option> own{
      {"INPUT...", "", "Measurement Sets, UVFITS files or RICK directories, with one phase centre", true},
      {"-o,--output", "PREFIX", "Writes PREFIX-dirty.fits and -psf, and after CLEAN -model, -residual and -image",
       true},
      {"--size", "N", "Pixels on a side: even, and at least 16", true},
      {"--scale", "ANGLE", "A pixel's size, such as 2.5asec: in mas, asec, amin, deg or rad", true},
      {"--pol", "I|Q|U|V", "The Stokes parameter (default I)"},
      {"--weight", "NAME", "natural (the default), uniform or briggs"},
      {"--robust", "R", "Briggs's robustness (default 0). It implies --weight briggs"},
      {"--minuv-l", "WAVELENGTHS", "Leaves out shorter baselines"},
      {"--maxuv-l", "WAVELENGTHS", "Leaves out longer baselines"},
      {"--taper-gaussian", "ANGLE", "Tapers the weights towards a beam of this width"},
      {"--rank-filter", "L", "For uniform and briggs: caps a weight cell at L times the mean around it (default: off)"},
      {"--column", "NAME", "Default: CORRECTED_DATA if it is there, else DATA"},
      {"--spw", "LIST", "Spectral windows, such as 0,2 (default: all)"},
      {"--channels", "A:B", "Channels A to B - 1 of each window"},
      {"--channels-out", "K", "Cuts the sorted channels into K equal runs, with an image for each"},
      {"--interval", "A:B", "Time steps A to B - 1 of each input"},
      {"--centre", "RA,DEC", "In degrees, for a RICK directory, which has none"},
      {"--niter", "N", "Cleans, with at most this many components (default 0: no CLEAN)"},
      {"--gain", "G", "The part of the peak that a component takes (default 0.1)"},
      {"--mgain", "G", "The part of the peak that a major cycle takes (default 0.8)"},
      {"--nmiter", "N", "At most this many major cycles; 0 for any number (default 20)"},
      {"--threshold", "FLUX", "Stops at this peak, in Jy unless it says mJy or uJy"},
      {"--auto-threshold", "SIGMAS", "Stops at this multiple of the residual's noise"},
      {"--auto-mask", "SIGMAS", "Cleans to this multiple, and then only where there are components"},
      {"--mask", "FITS", "Cleans only where this image or cube, placed by its coordinates, is not 0"},
      {"--circular-beam", "", "Fits a circle to the PSF"},
      {"--update-model", "", "Writes the cleaned model's visibilities to the inputs' MODEL_DATA"}};
  return {{"image"},
          "Images radio visibilities, and cleans the image, as FITS",
          own + picture_options("the images", "PREFIX") + radio_options(),
          half_of_the_host};
}

}  // namespace

Command image_command() { return job_command<ImageCommand>(); }

}  // namespace startile::cli
