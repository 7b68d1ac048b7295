// What Cotton-Schwab CLEAN is asked for, and what it finds. The options mean what WSClean's do.
#pragma once

#include <memory>
#include <startile/tasks/radio/detail/plan.hpp>

namespace startile::radio::detail {

/// The PSF must be one tile of floats.
inline constexpr Index max_cleaned_side = 23000;

struct Cleaning {
  Index most_components = 0;
  double gain = 0.1;
  double major_gain = 0.8;
  Index most_cycles = 20;  ///< 0 for any number.
  double threshold = 0;
  double auto_threshold = 0;  ///< These two are in sigmas of the residual.
  double auto_mask = 0;
  std::shared_ptr<const std::vector<char>> mask = {};  ///< On rank 0, if there is one: not 0 where components may lie.
  Index listed = 4096;                                 ///< The pixels that a round of a minor cycle starts with.
};

struct Component {
  Index pixel = 0;  ///< Counted through the rows.
  double flux = 0;
};
/// In the order of their pixels.
using SkyModel = std::vector<Component>;

/// Those of some whole rows.
std::span<const Component> components_in(const SkyModel& model, const Box& rows);
/// Adds `factor` times `more`.
void add_to(SkyModel& model, const SkyModel& more, double factor = 1);

struct Cleaned {
  enum class Ending { none, threshold, components, cycles, divergence };
  SkyModel model;
  Index components = 0;  ///< The steps that made it.
  Index major_cycles = 0;
  int retreats = 0;  ///< To an earlier model, from a cycle that made the residual worse.
  Ending ending = Ending::none;
  double peak = 0;  ///< Of the residual, within the mask.

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, components, major_cycles, retreats, ending, peak);
  }
};

/// The survey of `image`, for a job that goes on to clean.
Survey with_cleaning(Survey survey, const Cleaning& cleaning, const Field& field);

}  // namespace startile::radio::detail
