/// \file
/// Cotton-Schwab CLEAN on arrays. `imaging.hpp` cleans recorded data, and `restore.hpp` restores the result.
#pragma once

#include <startile/tasks/radio/components.hpp>

namespace startile::radio {

/// The most pixels on a side of a cleaned image, whose PSF must be one tile of floats.
inline constexpr Index max_cleaned_side = 23000;
inline constexpr Index max_scales = 32;          ///< The most scales of multiscale CLEAN.
inline constexpr Index max_spectral_terms = 16;  ///< The most terms of a spectral fit.
/// The most groups of channels that are cleaned together, times their polarisations.
inline constexpr Index max_joined_images = 1024;

/// The settings of multiscale CLEAN. θ is the finest fringe in pixels: see `Outcome::fringe`.
struct Multiscale {
  /// In pixels, in any order. If there are none, the scales are 0, 4θ, 8θ and so on, below half the shorter side.
  std::vector<double> scales = {};
  Index max_scales = 0;  ///< The most scales that are chosen in that way, or 0 for any number.
  double scale_bias = 0.6;  ///< The peak of scale a counts scale_bias^−log₂(a/2θ) times, so less favours large scales.
  double gain = 0.2;        ///< The fraction of its peak that a scale loses in one round, above 0 and up to 1.
  ScaleShape shape = ScaleShape::tapered_quadratic;
};

/// The settings by which CLEAN judges each pixel against the noise around it.
struct LocalRms {
  double window = 25;     ///< The full width at half maximum of the Gaussian that averages the noise, in fringes θ.
  bool with_min = false;  ///< If true, the noise is at least 0.3 times the depth of the lowest pixel in the window.
  double strength = 1;    ///< A pixel counts (the least noise/its own noise)^strength times. From 0 to 10.
};

/// CLEAN's settings, with WSClean's names and meanings. Sigma is 1.4826 times the residual's median absolute deviation,
/// or with `local_rms` the least noise in the image.
struct Cleaning {
  Index niter = 0;            ///< The most components.
  double gain = 0.1;          ///< The fraction of the peak that a component takes, above 0 and up to 1.
  double mgain = 0.8;         ///< The fraction of the peak that a major cycle takes, above 0 and up to 1.
  Index nmiter = 20;          ///< The most major cycles, or 0 for any number.
  double threshold = 0;       ///< CLEAN stops at a peak of this many Jy per beam.
  double auto_threshold = 0;  ///< CLEAN stops at a peak of this many sigmas.
  /// Under this many sigmas, each scale is cleaned only in the pixels where it has had a component. 0 turns it off.
  double auto_mask = 0;
  /// [ny][nx], and not 0 where the centres of components may lie. Null allows every pixel. Only the mask of the rank
  /// that cleans is used.
  std::shared_ptr<const std::vector<char>> mask = {};
  Index listed = 4096;  ///< How many of the strongest pixels a round of the minor cycle starts with.

  Index auto_mask_nmiter = 0;  ///< The most major cycles once the automatic mask is fixed, or 0 for any number.
  double clean_border = 0;     ///< No component lies within this fraction of a side from an edge. From 0 to 0.5.
  bool no_negative = false;    ///< If true, only positive peaks are cleaned.
  bool stop_negative = false;  ///< If true, CLEAN ends at the first negative peak.
  std::optional<Multiscale> multiscale = {};
  std::optional<LocalRms> local_rms = {};

  bool join_channels = false;  ///< If true, peaks are sought in the mean of all channels, and cleaned in each.
  /// Joined channels are averaged into this many groups for the minor cycle, or with 0 each is a group. Fewer groups
  /// than channels need `fit_spectral_pol`.
  Index deconvolution_channels = 0;
  /// Each component of joined channels follows a polynomial in frequency of this many terms. 0 turns it off.
  Index fit_spectral_pol = 0;
  /// If true, peaks are sought in the root of the sum of the polarisations' squares, and cleaned in each.
  bool join_polarizations = false;
  /// Joins the polarisations too, but seeks peaks only in these, which are 1 to 4 for I, Q, U and V.
  std::vector<int> link_polarizations = {};

  /// Returns whether the polarisations are cleaned together.
  [[nodiscard]] bool joins_polarizations() const { return join_polarizations || !link_polarizations.empty(); }
};

/// Throws InputError if a setting is out of range, or does not suit a job with this field, this many output channels
/// and these Stokes parameters.
void check(const Cleaning& cleaning, const Field& field, Index channels = 1, const std::vector<int>& stokes = {1});

/// What CLEAN found in one image. Images that were cleaned together differ only in their models.
struct Cleaned {
  /// What stopped CLEAN: a threshold, `niter`, `nmiter` or `auto_mask_nmiter`, too many major cycles that had to be
  /// undone, or `stop_negative`.
  enum class Ending { none, threshold, components, cycles, divergence, negative };

  SkyModel model;
  Index components = 0;  ///< The steps that made the model. Several steps may add to one pixel.
  Index major_cycles = 0;
  Index rounds = 0;  ///< The rounds of all minor cycles. Each round cleans one list of pixels, at one scale.
  int retreats = 0;  ///< The major cycles that were undone, because they made the residual worse.
  Ending ending = Ending::none;
  /// The residual's peak within the mask, in Jy per beam, with the factors of `multiscale` and `local_rms`.
  double peak = 0;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, components, major_cycles, rounds, retreats, ending, peak);
  }
};

/// What a job reports on one image. It is the same on every rank.
struct Outcome {
  Summary summary;
  /// θ, the finest fringe in pixels: 1/max|(u, v, w)| over the channel's usable samples, divided by the pixel's
  /// shorter side. It is 0 if the channel has no such sample.
  double fringe = 0;
  Cleaned cleaned = {};  ///< Empty if the job did not clean.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(summary, fringe, cleaned);
  }
};

/// Images the rows of all ranks, and cleans the image. Unlike `ImageJob`, it divides by the sum of the weights.
template <class V>
class CleanJob : public ArrayJob<V> {
 public:
  /// `visibilities` is [row][channel], in Jy. On rank 0, `images` takes the dirty image, the PSF and the residual.
  CleanJob(const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities, Cleaning cleaning,
           ImageSet images);
  /// Runs CLEAN, and returns its model. The images are there after the graph's `wait`. Collective.
  Outcome run(Graph& graph) const;

 private:
  void describe(detail::WideSurvey& survey) const override;

  In<std::complex<V>> visibilities_;
  Cleaning cleaning_;
  ImageSet images_;
};

/// Runs a `CleanJob`, and returns its outcome. Bad input on any rank throws on all. Collective.
template <class V>
Outcome clean(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              const Cleaning& cleaning, const ImageSet& images);

}  // namespace startile::radio
