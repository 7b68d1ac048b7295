/// @file
/// Error bars from many samples of a model, such as the rows of a Markov chain. Every job needs at least one sample.
#pragma once

#include <array>
#include <startile/tasks/lens/images.hpp>

namespace startile::lens {

/// The 16th, 50th and 84th percentiles of some values.
using Spread = std::array<double, 3>;
/// Returns the percentiles, each interpolated between the two nearest values in order, or NaN if there are no values.
Spread spread_of(std::vector<double> values);

/// Returns the names of the planes that `PosteriorMapsJob` gives for a map: "mean" and "std", or for `Map::mu` the
/// percentiles "p16", "p50" and "p84" of |mu|.
std::vector<std::string> summaries_of(Map map);

/// Computes summaries of maps over samples, and never holds one sample's whole map. T is float or double.
template <class T>
class PosteriorMapsJob : public StagedJob {
 public:
  /// `sink` gets the planes of `summaries_of`, for each of the request's maps in turn. The standard deviation divides
  /// by the number of samples. The samples may have `max_halos_in_all` halos together, and need not outlive the job.
  PosteriorMapsJob(std::span<const Model> samples, const MapRequest& request, MapSink<T> sink);

  /// Submits this rank's tiles, which have all reached the sink after the graph's `wait` or `finish`. Collective.
  void run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
  MapSink<T> sink_;
};

/// Runs a `PosteriorMapsJob`.
template <class T>
void posterior_maps(Graph& graph, std::span<const Model> samples, const MapRequest& request, MapSink<T> sink) {
  PosteriorMapsJob<T>(samples, request, std::move(sink)).run(graph);
}

/// Computes the percentiles of every map at a list of points.
class PosteriorPointsJob : public StagedJob {
 public:
  PosteriorPointsJob(std::span<const Model> samples, std::span<const Point> points);

  /// Returns each point's spreads in the order of `Map`, on rank 0. The spread for `Map::mu` is that of |mu|.
  /// Collective, and waits for its tasks.
  std::vector<std::array<Spread, map_count>> run(Graph& graph) const;

 private:
  std::span<const Model> samples_;
  std::span<const Point> points_;
  TilingRequest cells_;
};

/// Runs a `PosteriorPointsJob`, and returns its spreads.
std::vector<std::array<Spread, map_count>> posterior_points(Graph& graph, std::span<const Model> samples,
                                                            std::span<const Point> points);

/// How one image of a model varies over the samples.
struct ImageSpread {
  Index found = 0;  ///< The number of samples in which the image was found. The spreads are over those samples.
  Spread x_arcsec, y_arcsec;
  Spread mu;  ///< The spread of |mu|.
  /// The delay after the counterpart of the source's first image, in the samples where that is found too.
  Spread delay_days;
};

struct PosteriorImages {
  std::vector<Image> images;         ///< The images of the best model, on every rank.
  std::vector<ImageSpread> spreads;  ///< One spread for each image, on rank 0.
};

/// Finds the images of a best model, and follows each of them through the samples, as `posterior_images` does.
class PosteriorImagesJob : public StagedJob {
 public:
  /// `sources` has a list like the request's for each sample, since the sources' redshifts may be sampled too.
  PosteriorImagesJob(Model best, ImageRequest request, std::span<const Model> samples,
                     std::span<const std::vector<Source>> sources);

  /// Returns the images and their spreads. Collective, and waits for its tasks.
  PosteriorImages run(Graph& graph) const;

 private:
  ImagesJob search_;
  std::span<const Model> samples_;
  std::span<const std::vector<Source>> sources_;
};

/// Follows each of `images`, as an `ImagesJob` lists them, to the nearest image of the same parity in each sample, and
/// returns their spreads on rank 0. `sources` has a list for each sample. A source has no images in a sample that puts
/// it in front of the lens, and a ring is not followed. Collective, and waits for its tasks.
std::vector<ImageSpread> posterior_images(Graph& graph, std::span<const Model> samples,
                                          std::span<const std::vector<Source>> sources, std::span<const Image> images);

}  // namespace startile::lens
