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
  SkyModel model;
  Index components = 0;  ///< Steps of the minor cycles.
  Index major_cycles = 0;
  double first_peak = 0;  ///< Of the dirty image and the last residual, within the mask. On rank 0.
  double last_peak = 0;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, components, major_cycles, first_peak, last_peak);
  }
};

/// The survey of `image`, for a job that goes on to clean.
Survey with_cleaning(Survey survey, const Cleaning& cleaning, const Field& field);

}  // namespace startile::radio::detail
