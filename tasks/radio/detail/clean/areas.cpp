#include <numeric>
#include <startile/codelets/radio/clean/maths.hpp>
#include <startile/codelets/radio/clean/points.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/radio/detail/clean/areas.hpp>

namespace startile::radio::detail {

Index Histogram::down_to(std::size_t area, int level) const {
  const std::vector<int>& own = by_area[area];
  return own.empty() ? 0 : std::accumulate(own.begin(), own.begin() + level + 1, Index{0});
}

Areas::Areas(Graph& graph, const Shape& image, const startile::detail::Site& site)
    : graph_(graph), shape_(image), site_(site) {
  // Each core gets a few areas, so that all finish together. A thinner area would spend its time on its tasks.
  const Index lines =
      site.is_device ? image.ny : std::clamp<Index>(round_up(ceil_div(image.ny, 4 * Index{site.workers}), 8), 32, 256);
  for (Index y = 0; y < image.ny; y += lines) boxes_.push_back({0, y, image.nx, std::min(lines, image.ny - y)});
}

template <class V>
void Areas::add(Image& sum, const Box& rows, const Tile<const V>& band, double factor) const {
  sum.resize(boxes_.size());
  for (std::size_t a = 0; a < boxes_.size(); ++a) {
    const Box& box = boxes_[a];
    const Index first = std::max(box.y, rows.y);
    const Index lines = std::min(box.y + box.ny, rows.y + rows.ny) - first;
    if (lines <= 0) continue;
    const bool is_new = !sum[a];
    if (is_new) sum[a] = tile<float>({box.nx, box.ny});
    const Addition how{narrow(lines * box.nx),
                       narrow((first - rows.y) * box.nx),
                       1,
                       narrow((first - box.y) * box.nx),
                       1,
                       static_cast<float>(factor),
                       1,
                       0};
    graph_.submit<AddPixels<V, float>>(placement(), {how, is_new}, band, graph_.tile<unsigned>({0}), sum[a]);
  }
}
template void Areas::add(Image&, const Box&, const Tile<const float>&, double) const;
template void Areas::add(Image&, const Box&, const Tile<const double>&, double) const;

void Areas::add(Image& sum, const Image& term, Addition how, const Mask& mask) const {
  sum.resize(boxes_.size());
  how.from_step = how.to_step = 1;
  for (std::size_t a = 0; a < boxes_.size(); ++a) {
    const bool is_new = !sum[a];
    if (is_new) sum[a] = tile<float>(term[a].shape());
    how.pixels = narrow(boxes_[a].size());
    graph_.submit<AddPixels<float, float>>(placement(), {how, is_new}, term[a], part_of(mask, a), sum[a]);
  }
}

Image Areas::mapped(const Image& image, double factor, double power, const Mask& mask) const {
  Image result;
  add(result, image, {0, 0, 1, 0, 1, static_cast<float>(factor), static_cast<float>(power), 0}, mask);
  return result;
}

void Areas::complete(Image& image) const {
  image.resize(boxes_.size());
  for (std::size_t a = 0; a < boxes_.size(); ++a) {
    if (image[a]) continue;
    image[a] = tile<float>({boxes_[a].nx, boxes_[a].ny});
    graph_.submit<AddPixels<float, float>>(placement(), {.clears = true}, graph_.tile<float>({0}),
                                           graph_.tile<unsigned>({0}), image[a]);
  }
}

Mask Areas::mask(const std::function<void(const Box&, const View<unsigned>&)>& fill) const {
  Mask mask;
  for (const Box& box : boxes_) {
    mask.push_back(graph_.tile_on<unsigned>(0, {box.nx, box.ny}));
    graph_.read("radio_clean_mask", mask.back(), [fill, box](Out<unsigned> pixels) { fill(box, pixels); });
  }
  return mask;
}

Histogram Areas::count(const Image& image, const Binning& binning) const {
  std::vector<Tile<int>> tiles;
  for (const Tile<float>& area : image) {
    if (!area) continue;
    tiles.push_back(tile<int>({CountLevels::results}));
    graph_.submit<CountLevels>(placement(), {narrow(area.size()), binning}, area, tiles.back());
  }
  const std::vector<int> each = graph_.fetch(tiles);
  Histogram all{binning, std::vector<std::vector<int>>(image.size())};
  auto next = each.begin();
  for (std::size_t a = 0; a < image.size(); ++a) {
    if (!image[a]) continue;
    all.by_area[a].assign(next, next + LEVELS);
    for (int level = 0; level < LEVELS; ++level) all.counts[level] += next[level];
    all.peak_key = std::max(all.peak_key, next[LEVELS]);
    next += CountLevels::results;
  }
  return all;
}

float Areas::peak(const Image& image) const { return std::bit_cast<float>(count(image, {}).peak_key); }

/// Each histogram spans one level of the one before.
float Areas::median(const Image& image, float centre, bool is_signed) const {
  Binning binning{centre, is_signed ? 1 : 0, std::numeric_limits<int>::max(), 0};
  Index above = -1;
  for (const int shift : {21, 10, 0}) {
    binning.shift = shift;
    const Histogram found = count(image, binning);
    if (found.peak_key == 0) return 0;
    if (above < 0) above = (std::reduce(found.counts.begin(), found.counts.end()) - 1) / 2;
    Index level = 0;
    while (found.counts.at(level) <= above) above -= found.counts[level++];
    binning.top = static_cast<int>(binning.top - (level << shift));
  }
  return std::bit_cast<float>(binning.top >= 0 ? binning.top : binning.top ^ std::numeric_limits<int>::max());
}

Listed Areas::list(const Image& image, const Histogram& histogram, int last_level, Index most, int kept_key) const {
  Listed listed;
  for (std::size_t a = 0; a < boxes_.size(); ++a) {
    const Index own = std::min(histogram.down_to(a, last_level), most - listed.count);
    if (own == 0 && kept_key == 0) continue;
    listed.count += own;
    listed.lists.push_back(tile<Spot>({1 + own}));
    graph_.submit<Shortlist>(placement(),
                             {narrow(boxes_[a].size()), narrow(boxes_[a].y * shape_.nx),
                              lowest_key(histogram.binning, last_level), kept_key},
                             image[a], listed.lists.back());
  }
  return listed;
}

float checked_peak(int key, bool has_cleaned) {
  if (key <= CleanMaths::magnitude_key(1e37F))
    return key < CleanMaths::magnitude_key(1e-30F) ? 0 : std::bit_cast<float>(key);
  throw InputError(has_cleaned ? "CLEAN has diverged: lower " + parameter("gain") + " or " + parameter("mgain")
                               : "the dirty image is not finite, or nearly so, because a visibility or a weight "
                                 "is so large that the sums overflow: flag that sample");
}

}  // namespace startile::radio::detail
