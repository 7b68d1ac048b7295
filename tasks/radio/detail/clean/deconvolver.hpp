// CLEAN's work on the images between two major cycles: joining, thresholds, masks, and the minor cycle.
#pragma once

#include <startile/runtime/detail/scheduling/sites.hpp>
#include <startile/tasks/radio/clean.hpp>

namespace startile::radio::detail {

/// The images that are cleaned together: one for each channel and polarisation.
struct JoinedImages {
  struct Channel {
    double hz = 0;
    double weight = 1;     ///< The sum of the imaging weights. It may be 0.
    unsigned missing = 0;  ///< A bit for each of `stokes` that has no sample here, and so takes no part in its fit.
  };

  Field field;
  std::vector<Channel> channels{{}};  ///< In ascending order of frequency.
  std::vector<int> stokes{1};
  double fringe = 1;  ///< θ: the finest fringe of any channel, in pixels.
};

/// Where the images are cleaned.
struct CleaningPlace {
  /// All the graph's ranks, of which the first cleans, or `Ranks()` if this rank works alone.
  Ranks team;
  startile::detail::Site site;  ///< The site of this rank that sums its images, and cleans if the rank does.
  Index spare_bytes = 0;        ///< What the minor cycle may hold beyond `deconvolver_bytes`, to save work.
};

/// Returns the memory that a Deconvolver holds at most on a rank that cleans, or on one that only sums.
Index deconvolver_bytes(const JoinedImages& images, const Cleaning& cleaning, const startile::detail::Site& site,
                        bool cleans);
/// Returns the most `CleaningPlace::spare_bytes` that a Deconvolver has a use for.
Index deconvolver_spare_bytes(const JoinedImages& images, const Cleaning& cleaning);
/// Returns a guess at the work of this many minor cycles. One site does it all.
std::vector<Load> deconvolver_loads(const JoinedImages& images, const Cleaning& cleaning, Index cycles);

/// A job gives the Deconvolver every PSF and every dirty image, and then calls `improve`. While that returns true, the
/// job gives it the residuals of the models and calls `improve` again. Any rank of the team may give any band of any
/// image, once, from any site. Bands span the image's width, and are divided by their channel's sum of weights.
class Deconvolver {
 public:
  Deconvolver(Graph& graph, const JoinedImages& images, const Cleaning& cleaning, const CleaningPlace& place);
  Deconvolver(const Deconvolver&) = delete;
  Deconvolver& operator=(const Deconvolver&) = delete;
  ~Deconvolver();

  /// Before the first `improve`: makes an automatic mask also allow the pixels of scale 0 that this model has.
  void allow(const SkyModel& earlier);

  /// `polarisation` counts through `JoinedImages::stokes`. V is float or double.
  template <class V>
  void add_psf(Index channel, const Box& rows, const Tile<const V>& band);
  template <class V>
  void add_residual(Index channel, Index polarisation, const Box& rows, const Tile<const V>& band);

  /// Changes the models and returns true, or returns false if CLEAN is over. The residuals that were given last are
  /// then those of the final models. Collective over the team.
  bool improve();

  // The rest give the same on every rank of the team.

  /// Returns the counts, the peak of the last residuals, and one image's model.
  [[nodiscard]] Cleaned cleaned(Index channel, Index polarisation) const;
  /// Returns the polynomial of `fit_spectral_pol`, or one term for one channel. Joined channels with no fit have none.
  [[nodiscard]] SpectralModel spectrum(Index polarisation) const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace startile::radio::detail
