// The jobs on recorded data: correlations, flags and weights as files hold them, streamed a chunk at a time.
#pragma once

#include <startile/tasks/radio/detail/job.hpp>
#include <startile/tasks/radio/detail/spectral_window.hpp>
#include <startile/tasks/radio/detail/weighting.hpp>

namespace startile::radio::detail {

/// A Stokes parameter from two correlations, which may be the same one.
struct StokesRecipe {
  enum class Mix { sum, difference, difference_over_i };  ///< Each is then halved.
  int first = 0;
  int second = 0;
  Mix mix = Mix::sum;
};

/// `stokes` is 1 to 4. Nothing if the correlations do not give it.
std::optional<StokesRecipe> stokes_recipe(const std::vector<int>& correlations, int stokes);

/// Neighbouring channels of a window.
struct Band {
  std::shared_ptr<SpectralWindow> window;
  Index first_channel = 0;
  Index channels = 0;
  StokesRecipe recipe = {};
};
using Observation = std::vector<Band>;

/// Reads some of the coordinates for `image`, but all for w-projection, whose table grows with the largest w, and for
/// `predict`, which must find any fault before it writes.
Survey survey_of(const Observation& observation, const Request& request, const Weighting& weighting,
                 Direction direction);
/// For choosing devices, before there is a machine.
std::vector<Load> expected_loads(const Request& request, const Survey& survey);

/// Each rank reads its share of the rows. Baselines that would alias are dropped, and the images are divided by the
/// sum of the weights. V is double if the survey says so.
template <class V>
Outcome image_observation(Graph& graph, const Request& request, const Survey& survey, const Observation& observation,
                          const Weighting& weighting, const std::vector<Product<V>>& products);
template <class V>
Outcome clean_observation(Graph& graph, const Request& request, const Survey& survey, const Observation& observation,
                          const Weighting& weighting, const Cleaning& cleaning, const CleanSinks<V>& sinks);
/// Rank 0 alone reads and writes, and the other ranks give an empty observation.
template <class V>
Outcome predict_observation(Graph& graph, const Request& request, const Survey& survey, const Observation& observation,
                            const PixelSource<V>& model);

}  // namespace startile::radio::detail
