// The minor cycle's images on one site, and the steps that treat each pixel alike.
#pragma once

#include <startile/codelets/radio/clean/pixels.hpp>
#include <startile/runtime/detail/scheduling/sites.hpp>
#include <startile/runtime/graph.hpp>

namespace startile::radio::detail {

/// A tile for each area. An image without tiles is absent, and an area without a tile holds zeros so far.
using Image = std::vector<Tile<float>>;
/// For each pixel, a bit for each scale that may have a component there. A mask without tiles allows everything.
using Mask = std::vector<Tile<unsigned>>;

/// CountLevels' results for an image.
struct Histogram {
  Binning binning = {};
  std::vector<std::vector<int>> by_area = {};
  std::vector<Index> counts = std::vector<Index>(LEVELS);
  int peak_key = 0;

  /// Returns the pixels of an area on the levels from 0 to `level`.
  [[nodiscard]] Index down_to(std::size_t area, int level) const;
};

/// Shortlist's lists for an image.
struct Listed {
  std::vector<Tile<Spot>> lists;
  Index count = 0;
};

/// Cuts the image into areas of whole rows. Cores share an image area by area, and a device takes it whole.
class Areas {
 public:
  Areas(Graph& graph, const Shape& image, const startile::detail::Site& site);

  [[nodiscard]] Graph& graph() const { return graph_; }
  [[nodiscard]] const Shape& shape() const { return shape_; }
  [[nodiscard]] const startile::detail::Site& site() const { return site_; }
  [[nodiscard]] const std::vector<Box>& boxes() const { return boxes_; }
  [[nodiscard]] Placement placement() const { return {site_.group}; }

  template <class T>
  [[nodiscard]] Tile<T> tile(const Shape& shape) const {
    return graph_.tile_on<T>(site_.group, shape);
  }
  /// Returns an area's tile, or an empty one if the image or mask is absent.
  template <class T>
  [[nodiscard]] Tile<T> part_of(const std::vector<Tile<T>>& image, std::size_t area) const {
    return image.empty() ? graph_.tile<T>({0}) : image[area];
  }

  /// Adds `factor` times a band of whole rows to an image.
  template <class V>
  void add(Image& sum, const Box& rows, const Tile<const V>& band, double factor) const;
  /// Adds to each pixel of an image as `how` says, whose `pixels` and places are not used.
  void add(Image& sum, const Image& term, Addition how, const Mask& mask = {}) const;
  /// Returns `factor` times a power of an image, with 0 where the mask is 0.
  [[nodiscard]] Image mapped(const Image& image, double factor, double power = 1, const Mask& mask = {}) const;
  /// Gives every area of an image its tile.
  void complete(Image& image) const;
  /// Returns a mask whose areas a core fills by `fill(box, pixels)`.
  [[nodiscard]] Mask mask(const std::function<void(const Box&, const View<unsigned>&)>& fill) const;

  /// Counts the pixels that are not 0. An area without a tile is skipped.
  [[nodiscard]] Histogram count(const Image& image, const Binning& binning) const;
  /// Returns the largest magnitude in an image.
  [[nodiscard]] float peak(const Image& image) const;
  /// Returns the median of the pixels that are not 0, or of their distances from `centre`.
  [[nodiscard]] float median(const Image& image, float centre, bool is_signed) const;
  /// Lists at most `most` pixels of the levels down to `last_level`, and clears those whose key is under `kept_key`.
  [[nodiscard]] Listed list(const Image& image, const Histogram& histogram, int last_level, Index most,
                            int kept_key) const;

 private:
  Graph& graph_;
  Shape shape_;
  startile::detail::Site site_;
  std::vector<Box> boxes_;
};

/// Returns the least key on the levels down to `level`.
inline int lowest_key(const Binning& binning, int level) {
  return static_cast<int>(std::max<Index>(1, binning.top - (Index{level + 1} << binning.shift) + 1));
}

/// Returns a peak of this key, or 0 if a device may take it for 0. Throws InputError if it is not finite, or nearly so.
float checked_peak(int key, bool has_cleaned);

}  // namespace startile::radio::detail
