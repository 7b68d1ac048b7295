// A whole job: its samples are read and sorted in as many passes as the memory needs, and each pass is stacked.
#pragma once

#include <startile/tasks/radio/clean.hpp>
#include <startile/tasks/radio/detail/canvas.hpp>
#include <startile/tasks/radio/detail/feed.hpp>

namespace startile::radio::detail {

template <class V>
struct Product {
  bool is_psf = false;
  PixelSink<V> sink;
};

/// Submits the writing of a band, unless the store takes no pixels.
template <class V>
void write_band(Graph& graph, const ImageStore& store, const Box& box, const Tile<const V>& band) {
  if (!store.write) return;
  graph.write(store.is_file ? fits_writing_name : copying_name, band,
              [write = store.write, box](In<V> pixels) { write(box, pixels); });
}

void add_cleaning(Survey& survey, const Cleaning& cleaning, const Field& field);

// The functions below are collective.

template <class V>
Outcome make_images(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                    const std::vector<Product<V>>& products, bool divides_by_weight);
/// Writes the dirty image, the PSF and the residual, divided by the sum of the weights. The survey must have been
/// through `add_cleaning`.
template <class V>
Outcome make_clean_image(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                         const Cleaning& cleaning, const ImageSet& images);
template <class V>
Outcome make_visibilities(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                          const PixelSource<V>& model);

/// Samples that are sorted once, and then imaged or predicted any number of times.
template <class V>
class SortedSamples {
 public:
  using VisibilitySource = std::function<Tile<const std::complex<V>>(Index chunk)>;

  virtual ~SortedSamples() = default;
  virtual Summary image(const VisibilitySource& visibilities, const PixelSink<V>& sink) = 0;
  virtual Summary predict(const PixelSource<V>& model) = 0;
};

/// The feed must outlive the result.
template <class V>
std::unique_ptr<SortedSamples<V>> sort_samples(Graph& graph, const Request& request, const Survey& survey,
                                               Feed<V>& feed);

}  // namespace startile::radio::detail
