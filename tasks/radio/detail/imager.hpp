// One output channel: its samples are read and sorted in as many passes as the memory needs, and each pass is stacked.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/detail/canvas.hpp>
#include <startile/tasks/radio/detail/feed.hpp>

namespace startile::radio::detail {

/// Puts a model on a site's part of a canvas, unless it is there. An empty function stands for no model.
using ModelLoader = std::function<void(Canvas& canvas, int site)>;

template <class V>
ModelLoader loader_of(PixelSource<V> source) {
  return [source = std::move(source)](Canvas& canvas, int site) { canvas.load(site, source); };
}

/// An image to be made.
template <class V>
struct Product {
  PixelSink<V> sink;
  bool is_psf = false;
  std::size_t polarisation = 0;
  ModelLoader model = nullptr;  ///< If given, the image is of what the samples leave over it.
};

/// Submits the writing of a band, unless the store takes no pixels.
template <class V>
void write_band(Graph& graph, const ImageStore& store, const Box& box, const Tile<const V>& band) {
  if (!store.write) return;
  graph.write(store.is_file ? fits_writing_name : copying_name, band,
              [write = store.write, box](In<V> pixels) { write(box, pixels); });
}

/// Every rank of the plan's team must call each method of a ChannelImager.
template <class V>
class ChannelImager {
 public:
  virtual ~ChannelImager() = default;

  /// If the samples take one pass, submits their sorting, keeps them for every later call, and closes the feed.
  /// Otherwise each call opens the feed's chunks again.
  virtual void keep_samples() = 0;
  /// Returns an outcome for each polarisation. This takes a pass over the samples unless one has been made.
  virtual const std::vector<Outcome>& outcomes() = 0;
  virtual void image(const std::vector<Product<V>>& products, bool divides_by_weight) = 0;
  /// Fills the feed with the visibilities of a model for each polarisation.
  virtual void predict(const std::vector<ModelLoader>& models) = 0;
};

/// `earlier` is empty, or has a model for each polarisation that is subtracted from all images but the PSF. The
/// request, the survey and the feed must outlive the result. Collective over the plan's team.
template <class V>
std::unique_ptr<ChannelImager<V>> channel_imager(Graph& graph, const Request& request, const Survey& survey,
                                                 const Plan& plan, Feed<V>& feed,
                                                 std::vector<ModelLoader> earlier = {});

/// Tells the graph of a job's forecast and its tasks in flight. Returns the memory that the job holds outside tiles.
std::shared_ptr<void> begin_job(Graph& graph, const Forecast& forecast, const RankPlan& own);

/// Samples that are sorted once, and then imaged or predicted any number of times.
template <class V>
class SortedSamples {
 public:
  using VisibilitySource = std::function<Tile<const std::complex<V>>(Index chunk)>;

  virtual ~SortedSamples() = default;
  virtual Summary image(const VisibilitySource& visibilities, const PixelSink<V>& sink) = 0;
  virtual Summary predict(const ModelLoader& model) = 0;
};

/// The feed must outlive the result. Collective.
template <class V>
std::unique_ptr<SortedSamples<V>> sort_samples(Graph& graph, const Request& request, const Survey& survey,
                                               Feed<V>& feed);

}  // namespace startile::radio::detail
