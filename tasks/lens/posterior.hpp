// Error bars from many samples of a model. Those that take a graph are collective, and each `…_prospect` checks the
// input.
#pragma once

#include <array>
#include <startile/tasks/lens/images.hpp>

namespace startile::lens {

/// The 16th, 50th and 84th percentiles, each interpolated between the two nearest ranks. NaN if there are no values.
using Spread = std::array<double, 3>;
Spread spread_of(std::vector<double> values);

/// The planes that `posterior_maps` gives for a map: "mean" and "std", or for |mu| "p16", "p50" and "p84".
std::vector<std::string> summaries_of(Map map);

/// As `maps`, and it holds no sample's map. The standard deviation divides by the number of samples.
template <class T>
void posterior_maps(Graph& graph, std::span<const Model> samples, const MapRequest& request, MapSink<T> sink);
template <class T>
Prospect posterior_maps_prospect(std::span<const Model> samples, const MapRequest& request);

/// For each point, every map's spread; mu's is that of its magnitude. It waits, and the result is on rank 0.
std::vector<std::array<Spread, map_count>> posterior_points(Graph& graph, std::span<const Model> samples,
                                                            std::span<const Point> points);
Prospect posterior_points_prospect(std::span<const Model> samples, std::span<const Point> points);

struct ImageSpread {
  Index found = 0;  ///< In this many samples. The spreads are over those.
  Spread x_arcsec, y_arcsec;
  Spread mu;          ///< Of the magnitude.
  Spread delay_days;  ///< After the counterpart of its source's first image, where that is found too.
};

/// Follows each of a model's images, as `images` lists them, to the nearest one of the same parity in each sample.
/// `sources` has a list for each sample, since redshifts may be sampled too. A source has no images in a sample that
/// puts it in front of the lens, and a ring is not followed. It waits, and the result is on rank 0.
std::vector<ImageSpread> posterior_images(Graph& graph, std::span<const Model> samples,
                                          std::span<const std::vector<Source>> sources, std::span<const Image> images);
Prospect posterior_images_prospect(std::span<const Model> samples, std::span<const std::vector<Source>> sources);

}  // namespace startile::lens
