#include <cmath>
#include <mutex>
#include <numbers>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/mesh.hpp>

namespace startile::lens::detail {

namespace {

constexpr double cell_arcsec = 0.25;
constexpr double tolerance_arcsec = 1e-5;
constexpr double patch_arcsec = 1.5;  // Beyond it, the mesh is the finer.
constexpr double ring_ratio = 1.33;
constexpr Index sectors = 16;
constexpr Index rays_at_once = 1 << 18;
constexpr auto scanner = "scan_mesh";

/// Rings on the halo's own ellipses, from its centre outwards. The first sector is also the last.
class Patch {
 public:
  explicit Patch(const Deflector& halo) : halo_(halo), flatness_(flatness_of(halo)) {
    // Few bright images lie further in, and Newton's method reaches those from here.
    innermost_ = std::max(std::clamp(reach_of(halo) / 1000, 1e-4, 0.01) * flatness_, smooth_radius_of(halo) / 4);
    shape = {sectors + 1,
             2 + static_cast<Index>(std::ceil(std::log(patch_arcsec / innermost_) / std::log(ring_ratio)))};
  }

  [[nodiscard]] Offset vertex(Index sector, Index ring) const {
    const double radius = innermost_ * (ring == 0 ? 1e-3 : std::pow(ring_ratio, ring - 1));
    const double angle = 2 * std::numbers::pi * static_cast<double>(sector % sectors) / sectors;
    const double u = radius * std::cos(angle) / flatness_;
    const double v = radius * std::sin(angle);
    const double c = std::cos(halo_.angle_rad);
    const double s = std::sin(halo_.angle_rad);
    return {halo_.x_arcsec + c * u - s * v, halo_.y_arcsec + s * u + c * v};
  }

  /// What its starts have in common.
  [[nodiscard]] Start pattern() const {
    return {{}, 0, {halo_.x_arcsec, halo_.y_arcsec}, std::min(smooth_radius_of(halo_) / 4, longest_step_arcsec)};
  }

  Shape shape;

 private:
  Deflector halo_;
  double flatness_;
  double innermost_;
};

struct Range {
  double low = HUGE_VAL;
  double high = -HUGE_VAL;

  void include(double value) {
    low = std::min(low, value);
    high = std::max(high, value);
  }
};

/// Tests the cells between some vertices, for every source. `place(i, j)` is a vertex.
template <class Place>
struct Scan {
  Place place;
  Start pattern;
  std::span<const In<double>> layers;  ///< Each has the planes of the deflection.
  std::span<const std::vector<double>> mixes;
  std::span<const Target> targets;
  std::vector<Start>& starts;

  void run() const {
    constexpr Index side = 8;
    const Shape& vertices = layers[0].shape;
    std::vector<std::array<Range, 2>> ranges(layers.size() + 1);
    for (Index y = 0; y + 1 < vertices.ny; y += side) {
      for (Index x = 0; x + 1 < vertices.nx; x += side) {
        const Box block{x, y, std::min(side, vertices.nx - 1 - x), std::min(side, vertices.ny - 1 - y)};
        measure(block, ranges);
        for (int target = 0; target < std::ssize(targets); ++target) {
          if (!may_reach(ranges, target)) continue;
          for (Index n = 0; n < block.size(); ++n) test(x + n % block.nx, y + n / block.nx, target);
        }
      }
    }
  }

  /// Of each layer's deflection, and last of the vertices themselves.
  void measure(const Box& block, std::vector<std::array<Range, 2>>& ranges) const {
    for (std::size_t layer = 0; layer <= layers.size(); ++layer) {
      std::array<Range, 2> range;
      for (Index j = block.y; j <= block.y + block.ny; ++j) {
        for (Index i = block.x; i <= block.x + block.nx; ++i) {
          const Offset value =
              layer < layers.size() ? Offset{layers[layer](i, j, 0), layers[layer](i, j, 1)} : place(i, j);
          range[0].include(value.x_arcsec);
          range[1].include(value.y_arcsec);
        }
      }
      ranges[layer] = range;
    }
  }

  [[nodiscard]] bool may_reach(const std::vector<std::array<Range, 2>>& ranges, int target) const {
    std::array<Range, 2> traced = ranges.back();
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      for (const int axis : {0, 1}) {
        traced[axis].low -= mixes[target][layer] * ranges[layer][axis].high;
        traced[axis].high -= mixes[target][layer] * ranges[layer][axis].low;
      }
    }
    const double margin = traced[0].high - traced[0].low + traced[1].high - traced[1].low + tolerance_arcsec;
    const Offset& source = targets[target].at;
    return source.x_arcsec > traced[0].low - margin && source.x_arcsec < traced[0].high + margin &&
           source.y_arcsec > traced[1].low - margin && source.y_arcsec < traced[1].high + margin;
  }

  /// A strict test of whether the traced cell covers the source would lose the pairs at folds.
  void test(Index i, Index j, int target) const {
    std::array<Offset, 4> corners;
    std::array<Offset, 4> traced;
    for (int c = 0; c < 4; ++c) {
      traced[c] = corners[c] = place(i + c % 2, j + c / 2);
      for (std::size_t layer = 0; layer < layers.size(); ++layer) {
        traced[c].x_arcsec -= mixes[target][layer] * layers[layer](i + c % 2, j + c / 2, 0);
        traced[c].y_arcsec -= mixes[target][layer] * layers[layer](i + c % 2, j + c / 2, 1);
      }
    }
    const auto diagonal = [](const std::array<Offset, 4>& of) {
      return std::max(distance(of[0], of[3]), distance(of[1], of[2]));
    };
    if (distance(between(traced, 0.5, 0.5), targets[target].at) > 0.7 * diagonal(traced) + tolerance_arcsec) return;
    // The starts keep off round places, where a singular centre may be, which would pass for an image.
    const auto start_at = [&](double across, double up) {
      starts.push_back({between(corners, across, up), target, pattern.centre, pattern.least_cap});
    };
    start_at(0.513, 0.491);
    for (const double across : {0.031, 0.973}) {
      for (const double up : {0.029, 0.967}) start_at(across, up);
    }
  }

  static Offset between(const std::array<Offset, 4>& corners, double across, double up) {
    const auto blend = [&](double Offset::*axis) {
      return (1 - up) * ((1 - across) * corners[0].*axis + across * corners[1].*axis) +
             up * ((1 - across) * corners[2].*axis + across * corners[3].*axis);
    };
    return {blend(&Offset::x_arcsec), blend(&Offset::y_arcsec)};
  }
};

template <class Place>
void scan(Place place, const Start& pattern, std::span<const In<double>> layers,
          std::span<const std::vector<double>> mixes, std::span<const Target> targets, std::vector<Start>& starts) {
  Scan<Place>{place, pattern, layers, mixes, targets, starts}.run();
}

std::vector<double> unit_vector(Index size, Index axis) {
  std::vector<double> unit(size);
  unit[axis] = 1;
  return unit;
}

}  // namespace

Mesh::Mesh(const Planes& planes, std::span<const double> z_sources, const Field& field, Index tile)
    : grid_(grid_of(field, cell_arcsec)) {
  std::map<double, Index> redshifts;
  for (const double z : z_sources) redshifts.try_emplace(z, std::ssize(redshifts));
  if (!z_sources.empty() && std::ssize(redshifts) < planes.size()) {
    layers_.resize(redshifts.size());
    for (const auto& [z, layer] : redshifts) layers_[layer] = planes.ratios(z);
    for (const double z : z_sources) mixes_.push_back(unit_vector(std::ssize(layers_), redshifts[z]));
  } else {
    for (Index plane = 0; plane < planes.size(); ++plane) layers_.push_back(unit_vector(planes.size(), plane));
    for (const double z : z_sources) mixes_.push_back(planes.ratios(z));
  }

  std::vector<std::vector<Deflector>> lists;
  lists.reserve(layers_.size());
  for (const std::vector<double>& weights : layers_) lists.push_back(planes.weighed(weights));
  const auto count = static_cast<double>(layers_.size());
  tables_.emplace(std::move(lists), grid_, 1U << MAP_ALPHA_X | 1U << MAP_ALPHA_Y, tolerance_arcsec / count);
  cells = FarTables::in_leaves(pixels_of({field, grid_.nx - 1, grid_.ny - 1}, tables_->load(),
                                         std::ssize(layers_) * 2 * Index{sizeof(double)}, scanner, tile),
                               1);

  double rays = 0;
  for (const Deflector& halo : planes.weighed(std::vector<double>(planes.size(), 1))) {
    const double reach = patch_arcsec / flatness_of(halo);
    if (smooth_radius_of(halo) > patch_arcsec || halo.x_arcsec < field.x_min - reach ||
        halo.x_arcsec > field.x_max + reach || halo.y_arcsec < field.y_min - reach ||
        halo.y_arcsec > field.y_max + reach) {
      continue;
    }
    small_halos_.push_back(halo);
    rays += static_cast<double>(Patch(halo).shape.size()) * (std::ssize(layers_) < planes.size() ? count : 1);
  }
  constexpr double starts_per_source = 150;
  rays += starts_per_source * rays_per_start * static_cast<double>(z_sources.size());
  const Index items = std::max<Index>(1, std::ssize(small_halos_));
  patches = planes.request(items, rays / static_cast<double>(items), EvaluatePoints::without_potential);
}

std::vector<Start> Mesh::starts(Graph& graph, const std::string& job, Tracer& tracer,
                                std::span<const Target> targets) const {
  const Tiling tiling = graph.tiling(job, cells);
  Portion own = own_portion(graph, job, patches);
  own.end = std::min(own.end, std::ssize(small_halos_));
  std::vector<Start> starts;
  std::mutex mutex;
  const auto keep = [&](const std::vector<Start>& found) {
    const std::lock_guard lock(mutex);
    starts.insert(starts.end(), found.begin(), found.end());
  };

  graph.run([&] {
    FarTables::InGraph tables(graph, *tables_);
    tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
      std::vector<Tile<double>> layers;
      for (Index layer = 0; layer < tables_->size(); ++layer) {
        layers.push_back(graph.buffer<double>({box.nx + 1, box.ny + 1, 2}));
        tables.evaluate({box.x, box.y, box.nx + 1, box.ny + 1}, layers.back(), layer);
      }
      const auto search = [&, box](const Many<In<double>>& deflections) {
        const Offset step{grid_.step_x(), grid_.step_y()};
        const Offset corner = pixel_at(grid_, box.x, box.y);
        const auto place = [&](Index i, Index j) {
          return Offset{corner.x_arcsec + static_cast<double>(i) * step.x_arcsec,
                        corner.y_arcsec + static_cast<double>(j) * step.y_arcsec};
        };
        std::vector<Start> found;
        scan(place, {}, deflections, mixes_, targets, found);
        keep(found);
      };
      graph.io<Many<In<double>>>(scanner, {1}, search, layers);
    });
  });

  std::vector<int> depths;
  depths.reserve(layers_.size());
  for (const std::vector<double>& weights : layers_) depths.push_back(tracer.depth_of(weights));
  for (Index next = own.begin; next < own.end;) {
    std::vector<std::pair<Shape, Start>> shapes;
    std::vector<Ray> rays;
    for (; next < own.end && std::ssize(rays) * std::ssize(depths) < rays_at_once; ++next) {
      const Patch patch(small_halos_[next]);
      shapes.emplace_back(Shape{patch.shape.nx, patch.shape.ny, 2}, patch.pattern());
      for (Index n = 0; n < patch.shape.size(); ++n)
        rays.push_back({patch.vertex(n % patch.shape.nx, n / patch.shape.nx)});
    }
    const Index count = std::ssize(rays);
    std::vector<double> deflections(2 * count * std::ssize(depths));
    for (Index layer = 0; layer < std::ssize(depths); ++layer) {
      for (Ray& ray : rays) ray.depth = depths[layer];
      for (Index n = 2 * layer * count; const Traced& lens : tracer.trace(rays)) {
        deflections[n + count] = lens.alpha_y;
        deflections[n++] = lens.alpha_x;
      }
    }
    graph.run([&] {
      for (Index first = 0; const auto& each : shapes) {
        const Shape& shape = each.first;
        graph.scan(scanner, {}, shape.size() * std::ssize(depths) * Index{sizeof(double)},
                   [&, first, shape, pattern = each.second] {
                     std::vector<In<double>> layers(depths.size());
                     for (Index layer = 0; layer < std::ssize(layers); ++layer)
                       layers[layer] = {&deflections[2 * layer * count + first], shape, shape.nx, count};
                     std::vector<Start> found;
                     scan([&](Index i, Index j) { return rays[first + j * shape.nx + i].at; }, pattern, layers, mixes_,
                          targets, found);
                     keep(found);
                   });
        first += shape.nx * shape.ny;
      }
    });
  }
  return starts;
}

}  // namespace startile::lens::detail
