// Draws a sky model's image. Components with a scale are summed in double, in strips of columns that stay in the cache.
#include <map>
#include <mutex>
#include <startile/codelets/filters/filters.hpp>
#include <startile/tasks/radio/components.hpp>

namespace startile::radio {

namespace {

namespace filters = startile::detail::filters;

/// Components are drawn in whole steps of this many columns, so their kernels have that many zeros on each side.
constexpr Index step = filters::width_step;
constexpr Index strip_width = 4 * step;
static_assert(step >= filters::spread_margin);

/// The rows of a tapered quadratic from its centre upwards, at their full width, with `step` zeros around each.
struct HalfKernel {
  Index reach;
  std::vector<float> pixels;
};

/// Returns the kernel of a scale. It can take many megabytes, so the models of all channels share it.
std::shared_ptr<const HalfKernel> shared_kernel(double scale, const Shape& image) {
  static std::mutex mutex;
  static std::map<double, std::weak_ptr<const HalfKernel>> kernels;
  const std::lock_guard lock(mutex);
  std::erase_if(kernels, [](const auto& entry) { return entry.second.expired(); });
  if (auto known = kernels[scale].lock()) return known;
  const ScaleKernel kernel(ScaleShape::tapered_quadratic, scale, image);
  const auto half = std::make_shared<HalfKernel>(HalfKernel{kernel.reach, {}});
  half->pixels.reserve((kernel.reach + 1) * (2 * kernel.reach + 1 + step) + step);
  half->pixels.resize(step);
  for (auto row = kernel.quadrant.begin(); row != kernel.quadrant.end(); row += kernel.reach + 1) {
    std::reverse_copy(row + 1, row + kernel.reach + 1, std::back_inserter(half->pixels));
    half->pixels.insert(half->pixels.end(), row, row + kernel.reach + 1);
    half->pixels.resize(half->pixels.size() + step);
  }
  kernels[scale] = half;
  return half;
}

/// A component, with y counted from the first row that is drawn.
struct Source {
  Index x;
  Index y;
  double flux;
};

/// Draws the components of one scale above 0.
class Brush {
 public:
  Brush(ScaleShape shape, const ScaleLayer& layer, const Shape& image) : layer_(&layer) {
    if (shape == ScaleShape::tapered_quadratic) {
      kernel_ = shared_kernel(layer.scale, image);
      reach_ = kernel_->reach;
      return;
    }
    const std::vector<double> along = gaussian_profile(layer.scale, image);
    reach_ = std::ssize(along) - 1;
    profile_.resize(2 * (reach_ + step) + 1);
    for (Index x = -reach_; x <= reach_; ++x) profile_[reach_ + step + x] = along[std::abs(x)];
  }

  [[nodiscard]] Index reach() const { return reach_; }

  /// Returns the components that reach these rows, in the order of their pixels.
  [[nodiscard]] std::vector<Source> sources_for(const Box& rows) const {
    std::vector<Source> sources;
    for (const auto& [pixel, flux] : components_in(*layer_, {0, rows.y - reach_, rows.nx, rows.ny + 2 * reach_}))
      sources.push_back({pixel % rows.nx, pixel / rows.nx - rows.y, flux});
    return sources;
  }

  /// Adds `sources` to `strip`, whose first column is `left`. Each of them must reach the strip.
  void draw(std::span<const Source> sources, Index left, const View<double>& strip, filters::Rows& room) const {
    kernel_ ? stamp(sources, left, strip) : spread(sources, left, strip, room);
  }

 private:
  /// Returns the strip's part of the square round a source, in whole steps, with x counted from `left`.
  [[nodiscard]] Box box_of(const Source& source, Index left, const Shape& strip) const {
    const Index x = std::max<Index>(0, source.x - left - reach_) / step * step;
    const Index y = std::max<Index>(0, source.y - reach_);
    return {x, y, std::min(strip.nx, round_up(source.x - left + reach_ + 1, step)) - x,
            std::min(strip.ny, source.y + reach_ + 1) - y};
  }

  /// Takes a few rows at a time, which stay in the first cache while all sources pass.
  void stamp(std::span<const Source> sources, Index left, const View<double>& strip) const {
    constexpr Index rows = 32;
    const Index stride = 2 * reach_ + 1 + step;
    for (Index top = 0; top < strip.shape.ny; top += rows) {
      while (!sources.empty() && sources.front().y + reach_ < top) sources = sources.subspan(1);
      for (const Source& source : sources) {
        if (source.y - reach_ >= top + rows) break;
        const Box box = box_of(source, left, strip.shape);
        const auto add_rows = [&](Index first, Index end, Index way) {
          if (first >= end) return;
          const Index corner = std::abs(first - source.y) * stride + box.x + left - source.x + reach_ + step;
          filters::add_scaled(strip.part({box.x, first, box.nx, end - first}),
                              In<float>{&kernel_->pixels[corner], {box.nx, end - first}, way * stride}, source.flux);
        };
        const Index first = std::max(top, box.y);
        const Index end = std::min(top + rows, box.y + box.ny);
        add_rows(first, std::min(end, source.y), -1);
        add_rows(std::max(first, source.y), end, 1);
      }
    }
  }

  /// A Gaussian is separable, so the sources of a row are summed along x first, and then spread along y together.
  void spread(std::span<const Source> sources, Index left, const View<double>& strip, filters::Rows& room) const {
    const double* middle = &profile_[reach_ + step];
    std::vector<Index> places;
    for (const Source& source : sources) {
      if (places.empty() || places.back() != source.y) places.push_back(source.y);
    }
    const View<double> lines = room.resized({strip_width, std::ssize(places)});
    std::fill(lines.data, lines.row(lines.shape.ny), 0.0);
    Index line = 0;
    for (const Source& source : sources) {
      if (places[line] != source.y) ++line;
      const Box box = box_of(source, left, strip.shape);
      filters::add_scaled(lines.part({box.x, line, box.nx, 1}), In<double>{middle + box.x + left - source.x, {box.nx}},
                          source.flux);
    }
    filters::add_spread(strip, room.view(), places, middle, reach_);
  }

  const ScaleLayer* layer_;
  Index reach_ = 0;
  std::shared_ptr<const HalfKernel> kernel_;  ///< Null for a Gaussian.
  std::vector<double> profile_;
};

template <class V>
void add_extended(const std::vector<Brush>& brushes, const Box& rows, const View<V>& pixels) {
  std::vector<std::vector<Source>> near;
  near.reserve(brushes.size());
  for (const Brush& brush : brushes) near.push_back(brush.sources_for(rows));
  filters::Rows sums;
  filters::Rows room;
  const View<double> strip = sums.resized({strip_width, rows.ny});
  std::vector<Source> sources;
  for (Index left = 0; left < rows.nx; left += strip_width) {
    Index first = rows.ny;
    Index end = 0;
    for (std::size_t s = 0; s < brushes.size(); ++s) {
      const Index reach = brushes[s].reach();
      sources.clear();
      std::ranges::copy_if(near[s], std::back_inserter(sources), [&](const Source& source) {
        return source.x + reach >= left && source.x - reach < left + strip_width;
      });
      if (sources.empty()) continue;
      brushes[s].draw(sources, left, strip, room);
      first = std::min(first, std::max<Index>(0, sources.front().y - reach));
      end = std::max(end, std::min(rows.ny, sources.back().y + reach + 1));
    }
    if (first >= end) continue;
    const Box drawn{left, first, std::min(strip_width, rows.nx - left), end - first};
    filters::add_scaled(pixels.part(drawn), sums.view().part({0, first, drawn.nx, drawn.ny}), 1);
    std::fill(strip.row(first), strip.row(end), 0.0);
  }
}

}  // namespace

ImageStore image_of(const SkyModel& model, const Shape& shape) {
  const auto brushes = std::make_shared<std::vector<Brush>>();
  for (const ScaleLayer& layer : model.layers) {
    if (layer.scale > 0 && !layer.components.empty()) brushes->emplace_back(model.shape, layer, shape);
  }
  return {[&model, brushes](const Box& rows, auto view) {
    const auto draw = [&]<class V>(const View<V>& pixels) {
      for (Index y = 0; y < rows.ny; ++y) std::fill_n(pixels.row(y), rows.nx, V{0});
      if (!model.layers.empty() && model.layers[0].scale == 0) {
        for (const auto& [pixel, flux] : components_in(model.layers[0], rows))
          pixels(pixel % rows.nx, pixel / rows.nx - rows.y) = static_cast<V>(flux);
      }
      if (!brushes->empty()) add_extended(*brushes, rows, pixels);
    };
    std::visit(draw, view);
  }};
}

}  // namespace startile::radio
