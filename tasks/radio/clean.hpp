/// \file
/// Cotton-Schwab CLEAN on arrays. `imaging.hpp` cleans recorded data, and `restore.hpp` restores the result.
#pragma once

#include <startile/tasks/radio/images.hpp>

namespace startile::radio {

/// The most pixels on a side of a cleaned image, whose PSF must be one tile of floats.
inline constexpr Index max_cleaned_side = 23000;

/// CLEAN's settings, with WSClean's names and meanings. Sigma is 1.4826 times the residual's median absolute deviation.
struct Cleaning {
  Index niter = 0;            ///< The most components.
  double gain = 0.1;          ///< The fraction of the peak that a component takes, above 0 and up to 1.
  double mgain = 0.8;         ///< The fraction of the peak that a major cycle takes, above 0 and up to 1.
  Index nmiter = 20;          ///< The most major cycles, or 0 for any number.
  double threshold = 0;       ///< CLEAN stops at a peak of this many Jy per beam.
  double auto_threshold = 0;  ///< CLEAN stops at a peak of this many sigmas.
  double auto_mask = 0;       ///< Under this many sigmas, only pixels with a component are cleaned. 0 turns it off.
  /// [ny][nx], and not 0 where components may lie. Null allows every pixel. Only rank 0's mask is used.
  std::shared_ptr<const std::vector<char>> mask = {};
  Index listed = 4096;  ///< How many of the strongest pixels a round of the minor cycle starts with.
};

/// Throws InputError if a setting is out of range, or if the field is too large to clean.
void check(const Cleaning& cleaning, const Field& field);

/// What CLEAN found.
struct Cleaned {
  /// The limit that stopped CLEAN: a threshold, `niter`, `nmiter`, or too many major cycles that had to be undone.
  enum class Ending { none, threshold, components, cycles, divergence };

  SkyModel model;
  Index components = 0;  ///< The steps that made the model. Several steps may add to one pixel.
  Index major_cycles = 0;
  int retreats = 0;  ///< The major cycles that were undone, because they made the residual worse.
  Ending ending = Ending::none;
  double peak = 0;  ///< The residual's largest magnitude within the mask, in Jy per beam.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, components, major_cycles, retreats, ending, peak);
  }
};

/// What a job reports on one image. It is the same on every rank.
struct Outcome {
  Summary summary;
  double longest_baseline = 0;  ///< The largest sqrt(u² + v²) of a usable sample, in wavelengths.
  Cleaned cleaned = {};         ///< Empty if the job did not clean.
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
  void describe(detail::Survey& survey) const override;

  In<std::complex<V>> visibilities_;
  Cleaning cleaning_;
  ImageSet images_;
};

/// Runs a `CleanJob`, and returns its outcome. Bad input on any rank throws on all. Collective.
template <class V>
Outcome clean(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              const Cleaning& cleaning, const ImageSet& images);

}  // namespace startile::radio
