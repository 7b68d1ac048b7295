/// \file
/// Imaging, CLEAN and prediction for recorded data, which streams through in chunks and so need not fit the memory.
/// These jobs do what the `image` and `predict` commands do. They work in double if `epsilon` is under 1e-5.
///
/// A job has K output channels, which are the `ChannelGroup`s that it is given, and P polarisations, which are its
/// Stokes parameters. Lists with an entry for each image have that of channel k and polarisation p at k·P + p.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/weighting.hpp>

namespace startile::radio {

namespace detail {
struct WideSurvey;
}

/// What the jobs on recorded data share. Their constructors read coordinates, throw InputError, and need no session.
/// A job keeps its windows open while it lives.
class ObservationJob {
 public:
  /// Returns the work, by which a session chooses its devices.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the work and memory of all images on this machine, without running the job.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Throws InputError if the graph's machine could not run the job, such as for lack of memory. `run` calls this
  /// before it writes anything. Collective.
  void check_fits(const Graph& graph) const;

 protected:
  ObservationJob(std::vector<ChannelGroup> channels, detail::WideSurvey survey);
  [[nodiscard]] const std::vector<ChannelGroup>& channels() const { return channels_; }
  [[nodiscard]] const detail::WideSurvey& survey() const { return *survey_; }

 private:
  std::vector<ChannelGroup> channels_;
  std::shared_ptr<const detail::WideSurvey> survey_;
};

/// The state of CLEAN after a major cycle, for the images that are cleaned together.
struct CycleReport {
  Index channel = -1;       ///< The output channel, or −1 if several channels are joined.
  Index polarisation = -1;  ///< A place in `Imaging::stokes`, or −1 if several polarisations are joined.
  Index cycle = 0;          ///< From 1. A cycle that is undone is reported again, with the model that is kept.
  double peak = 0;          ///< Of the residual that the cycle left, as in `Cleaned::peak`.
  double flux = 0;          ///< Of this job's components in the first polarisation: the channels' weighted mean, in Jy.
  Index components = 0;     ///< So far.
};

/// How recorded data is weighted and cleaned, and where its images go.
struct Imaging {
  Weighting weighting = {};
  Cleaning cleaning = {};  ///< With an `niter` of 0, nothing is cleaned.
  /// Returns a set for each image, in which the job writes the dirty image and any residual. A channel's PSF goes in
  /// the set of its first polarisation. Every rank calls it once, when the job is known to fit.
  std::function<std::vector<ImageSet>()> open_images = {};
  /// If given, it returns an output channel's mask, in place of `cleaning.mask`. Joined channels use the union of their
  /// masks. Whichever rank cleans the channel calls it.
  std::function<std::shared_ptr<const std::vector<char>>(std::size_t channel)> mask_for = {};

  /// The polarisations, as distinct numbers from 1 to 4 for I, Q, U and V. If there are none, the job has one
  /// polarisation, which each band's `recipe` gives.
  std::vector<int> stokes = {};
  bool makes_dirty = true;         ///< If false, no dirty image is written, and none is computed unless CLEAN needs it.
  bool makes_psf = true;           ///< Likewise for the PSF.
  bool allows_no_samples = false;  ///< If true, a job with no usable sample gives zeros, and does not throw.
  /// If given, the job continues from these models, in Jy per pixel, which every rank must be able to read. Their
  /// visibilities are subtracted from the data before any image is made. They are not part of `Cleaned::model`.
  std::function<ImageStore(std::size_t channel, std::size_t polarisation)> earlier_model_for = {};
  /// If given, it is called after each major cycle, on the thread that runs the job and on the rank that cleans.
  std::function<void(const CycleReport&)> on_cycle = {};
};

/// What an imaging job found. It is the same on every rank.
struct ImagingResult {
  /// One for each image. A channel's weight is the `summary.weight_sum` of its first polarisation.
  std::vector<Outcome> outcomes;
  /// The next three are sums over the sets of images that were cleaned together, each of which counts once.
  Index major_cycles = 0;
  Index rounds = 0;
  Index components = 0;
  /// The model of Stokes I, with the pixels of any earlier models. It has no terms if nothing was cleaned, if I was not
  /// imaged, if there are several channels that were not joined with `fit_spectral_pol`, or if multiscale CLEAN
  /// continued from earlier models.
  SpectralModel spectrum = {};

  /// Passes the members to `visit`, so that the struct can be sent between ranks.
  template <class Visit>
  void fields(Visit&& visit) {
    visit(outcomes, major_cycles, rounds, components, spectrum);
  }
};

/// Weights, images and cleans every channel and polarisation, from one reading of the data if that fits the memory.
/// Each image is divided by the sum of its weights, and is 0 if it has none. Samples whose |u·dl| or |v·dm| is 0.5 or
/// more are dropped, because they would alias. `complete_images` of restore.hpp then makes the means, the beams and the
/// restored images.
///
/// Each polarisation keeps the flags and weights of its own correlations. The rest follows WSClean. The PSF and the
/// fringe are those of the first polarisation. So are the sums in the cells of the imaging weights, unless
/// `mf_weighting` is set and the polarisations are not joined: the cells then sum all. A sample in a cell that is empty
/// gets no weight.
class ObservationImageJob : public ObservationJob {
 public:
  /// Every rank gives the same channels, in ascending order of frequency, and reads its own share of them. Ranks take
  /// whole channels only if every store that the job writes `is_file`. Otherwise they share each channel.
  ObservationImageJob(const Request& request, const std::vector<ChannelGroup>& channels, Imaging imaging);
  /// Runs the job to its end. Throws InputError if no image has a usable sample. Collective.
  ImagingResult run(Graph& graph) const;

 private:
  Imaging imaging_;
};

/// The model of one image, which is the sum of its two parts. Either part may be left out.
struct ImageModel {
  ImageStore pixels = {};                ///< In Jy per pixel.
  const SkyModel* components = nullptr;  ///< It must stay until the job has run.
};

/// The models whose visibilities are predicted.
struct Prediction {
  /// Returns an image's model. Every rank must be able to call it, and must get the same model.
  std::function<ImageModel(std::size_t channel, std::size_t polarisation)> model_for;
  /// The polarisations, as distinct numbers from 1 to 4 for I, Q, U and V. The model is 0 in the others.
  std::vector<int> stokes{1};
};

/// Writes the models' visibilities to the windows of each output channel, in flagged rows too. Rank 0 alone reads and
/// writes the windows, and the other ranks help with the computing.
class ObservationPredictJob : public ObservationJob {
 public:
  /// Only rank 0's `channels` are used, and some of them may be empty. Collective over `ranks`, which must be those of
  /// the graph that will run the job.
  ObservationPredictJob(const Request& request, const std::vector<ChannelGroup>& channels, Prediction prediction,
                        const Ranks& ranks = {});
  /// Runs the job to its end, and returns each output channel's outcome. Collective.
  std::vector<Outcome> run(Graph& graph) const;

 private:
  Prediction prediction_;
};

}  // namespace startile::radio
