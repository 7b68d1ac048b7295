// A whole job: its samples are read and sorted in as many passes as the memory needs, and each pass is stacked.
#pragma once

#include <startile/tasks/radio/detail/canvas.hpp>
#include <startile/tasks/radio/detail/cleaning.hpp>
#include <startile/tasks/radio/detail/feed.hpp>

namespace startile::radio::detail {

template <class V>
struct Product {
  bool is_psf = false;
  PixelSink<V> sink;
};

/// Where a cleaned image's bands go, on rank 0. Any may be empty.
template <class V>
struct CleanSinks {
  using Write = std::function<void(const Box&, const Tile<const V>&)>;
  Write dirty = {};
  Write psf = {};
  Write residual = {};
};

struct Outcome {
  Summary summary;
  double longest_baseline = 0;  ///< In wavelengths.
  Cleaned cleaned = {};
};

/// These are collective.
template <class V>
Outcome make_images(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                    const std::vector<Product<V>>& products, bool divides_by_weight);
/// Its survey is one `with_cleaning`, and its images are divided by the sum of the weights.
template <class V>
Outcome make_clean_image(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                         const Cleaning& cleaning, const CleanSinks<V>& sinks);
template <class V>
Outcome make_visibilities(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed,
                          const PixelSource<V>& model);

/// A job whose sorted samples serve any number of sweeps, in both directions.
template <class V>
class Sweeps {
 public:
  using VisibilitySource = std::function<Tile<const std::complex<V>>(Index chunk)>;

  virtual ~Sweeps() = default;
  virtual Summary image(const VisibilitySource& visibilities, const PixelSink<V>& sink) = 0;
  virtual Summary predict(const PixelSource<V>& model) = 0;
};

/// The feed must outlive the result.
template <class V>
std::unique_ptr<Sweeps<V>> make_sweeps(Graph& graph, const Request& request, const Survey& survey, Feed<V>& feed);

/// `make_clean_image` on the arrays that `radio::image` takes, for benchmarks and tests.
template <class V>
Outcome clean(Graph& graph, const Request& request, const Baselines<V>& baselines, In<std::complex<V>> visibilities,
              const Cleaning& cleaning, View<V> residual);

}  // namespace startile::radio::detail
