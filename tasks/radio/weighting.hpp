/// \file
/// Imaging weights, as WSClean defines them: a sample's own weight times a factor for its cell of the uv plane.
#pragma once

#include <startile/tasks/radio/observation.hpp>

namespace startile::radio {

/// The settings have WSClean's meanings.
struct Weighting {
  enum class Scheme { natural, uniform, briggs };

  Scheme weight = Scheme::natural;
  double robust = 0;          ///< Briggs's robustness, from −10 to 10.
  double rank_filter = 0;     ///< Caps a cell's factor at this many times the mean around it. 0 turns it off.
  double taper_gaussian = 0;  ///< The full width at half maximum of the taper's beam, in radians. 0 turns it off.
  double minuv_l = 0;         ///< Shorter baselines get no weight. In wavelengths.
  double maxuv_l = HUGE_VAL;  ///< Longer baselines get no weight. In wavelengths.
  /// The weights fall smoothly to 0 over this many wavelengths below `maxuv_l`, which must be finite. 0 turns it off.
  double taper_tukey = 0;
  /// The weights rise smoothly from 0 over this many wavelengths above `minuv_l`. 0 turns it off.
  double taper_inner_tukey = 0;
  /// The grid has this many cells for each pixel along an axis, rounded up to a multiple of 4. From 1 to 16.
  double padding = 1.2;
  /// If true, all output channels share one grid of cells. Otherwise each is weighted on its own.
  bool mf_weighting = false;

  /// Returns false if every sample keeps its own weight.
  [[nodiscard]] bool needs_cells() const {
    return weight != Scheme::natural || taper_gaussian > 0 || minuv_l > 0 || maxuv_l < HUGE_VAL ||
           taper_inner_tukey > 0;
  }
};

/// Throws InputError if a setting is out of range, or cannot act with this scheme.
void check(const Weighting& weighting);

/// Writes the weights with which `ObservationImageJob` would image this field. `weights` has an array for each band,
/// which is [row][channel] in the host's memory. A sample that is not usable, or that would alias, gets 0. Each rank
/// gives its own rows, and the cells sum the rows of all. Returns how many of this rank's usable samples would alias.
/// Collective; it waits for the graph.
template <class V>
Index imaging_weights(Graph& graph, const Field& field, const Weighting& weighting, const Observation& observation,
                      const std::vector<View<V>>& weights);

}  // namespace startile::radio
