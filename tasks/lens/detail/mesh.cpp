#include <cmath>
#include <mutex>
#include <set>
#include <startile/tasks/lens/detail/mesh.hpp>

namespace startile::lens::detail {

namespace {

constexpr double cell_arcsec = 0.25;
constexpr double tolerance_arcsec = 1e-5;
constexpr Index rays_at_once = 1 << 18;
constexpr auto scanner = "scan_mesh";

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
          if (!may_reach(ranges, target, 1, 0)) continue;
          for (Index n = 0; n < block.size(); ++n) test(x + n % block.nx, y + n / block.nx, target);
        }
      }
    }
  }

  /// Whether any source may have an image in these cells, if rays between the vertices stray by `sway` more.
  [[nodiscard]] bool may_hold_image(const Box& cells, double sway) const {
    std::vector<std::array<Range, 2>> ranges(layers.size() + 1);
    measure(cells, ranges);
    const double two_cells = std::min(1.0, 2 / static_cast<double>(std::min(cells.nx, cells.ny)));
    for (int target = 0; target < std::ssize(targets); ++target) {
      if (may_reach(ranges, target, two_cells, sway)) return true;
    }
    return false;
  }

  /// Sets `ranges` to the extent in x and y of each layer's deflection, and last of the vertices themselves.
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

  /// Whether a source lies in the range of the traced vertices, widened by a share of its size and by `sway`.
  [[nodiscard]] bool may_reach(const std::vector<std::array<Range, 2>>& ranges, int target, double share,
                               double sway) const {
    std::array<Range, 2> traced = ranges.back();
    for (std::size_t layer = 0; layer < layers.size(); ++layer) {
      for (const int axis : {0, 1}) {
        traced[axis].low -= mixes[target][layer] * ranges[layer][axis].high;
        traced[axis].high -= mixes[target][layer] * ranges[layer][axis].low;
      }
    }
    const double margin =
        share * (traced[0].high - traced[0].low + traced[1].high - traced[1].low) + sway + tolerance_arcsec;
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
Scan(Place, Start, std::span<const In<double>>, std::span<const std::vector<double>>, std::span<const Target>,
     std::vector<Start>&) -> Scan<Place>;

/// Returns the cells of a tile that a field touches, counted from the tile's corner. There may be none.
Box cells_under(const Field& field, const Grid& grid, const Box& tile) {
  const auto span = [](double low, double high, double step, Index first, Index count) {
    const auto cell = [&](double arcsec) { return std::floor(arcsec / step) - static_cast<double>(first); };
    const auto begin = static_cast<Index>(std::clamp(cell(low) - 1, 0.0, static_cast<double>(count)));
    return std::pair(begin, static_cast<Index>(std::clamp(cell(high) + 2, 0.0, static_cast<double>(count))) - begin);
  };
  const Field& all = grid.field;
  const auto [x, nx] = span(field.x_min - all.x_min, field.x_max - all.x_min, grid.step_x(), tile.x, tile.nx);
  const auto [y, ny] = span(field.y_min - all.y_min, field.y_max - all.y_min, grid.step_y(), tile.y, tile.ny);
  return {x, y, nx, ny};
}

/// For each source, the redshifts that it takes its deflections from, and their weights.
using Mixes = std::vector<std::map<double, double>>;

/// Interpolates each source between the planes either side of it. At the first plane no ray is deflected yet.
Mixes between_planes(const LensPlanes& planes, std::span<const double> z_sources) {
  const double farthest = std::ranges::max(z_sources);
  std::map<double, double> knots{{farthest, planes.nearness_of(farthest)}};
  for (const LensPlane& plane : planes.all()) knots.emplace(plane.z, plane.nearness);
  knots.erase(knots.upper_bound(farthest), knots.end());
  Mixes mixes;
  for (const double z : z_sources) {
    std::map<double, double>& mix = mixes.emplace_back();
    const auto behind = knots.lower_bound(z);
    if (behind == knots.begin()) continue;
    const auto before = std::prev(behind);
    const double share = (before->second - planes.nearness_of(z)) / (before->second - behind->second);
    mix[behind->first] = share;
    if (before != knots.begin() && share < 1) mix[before->first] = 1 - share;
  }
  return mixes;
}

std::set<double> redshifts_in(const Mixes& mixes) {
  std::set<double> all;
  for (const auto& mix : mixes) {
    for (const auto& [z, weight] : mix) all.insert(z);
  }
  return all;
}

}  // namespace

Mesh::Mesh(const LensPlanes& planes, std::span<const double> z_sources, const Field& field, Index tile)
    : grid_(grid_of(field, cell_arcsec)) {
  Mixes mixes;
  for (const double z : z_sources) mixes.push_back({{z, 1}});
  const Mixes interpolated = between_planes(planes, z_sources);
  if (const auto count = redshifts_in(interpolated).size(); count > 0 && count < redshifts_in(mixes).size())
    mixes = interpolated;
  std::vector<LensPlanes> lists;
  for (const double z : redshifts_in(mixes)) {
    layers_.push_back(z);
    lists.push_back(planes.in_front_of(z));
  }
  for (const auto& mix : mixes) {
    std::vector<double>& weights = mixes_.emplace_back();
    for (const double z : layers_) weights.push_back(mix.contains(z) ? mix.at(z) : 0);
  }
  tables_.emplace(std::move(lists), grid_, deflection_maps, tolerance_arcsec);
  cells = FarTables::in_leaves(pixels_of({field, grid_.nx - 1, grid_.ny - 1}, tables_->load(),
                                         std::ssize(layers_) * 2 * Index{sizeof(double)}, scanner, tile),
                               1);
}

TilingRequest Mesh::work_on(const PlaneTables& tables, std::span<const Patch> patches) const {
  // A patch's rays have their far halos interpolated, and each source needs a few of every hundred patches.
  const double share = std::min(1.0, 100.0 / static_cast<double>(tables.halos.size() + 1)) *
                       std::min(1.0, 0.05 * static_cast<double>(mixes_.size()));
  double rays = 0;
  for (const Patch& patch : patches) rays += share * static_cast<double>(patch.shape().size() * std::ssize(layers_));
  constexpr double starts_per_source = 150;
  rays += starts_per_source * rays_per_start * static_cast<double>(mixes_.size());
  const Index items = std::max<Index>(1, std::ssize(patches));
  return tables.request(items, rays / static_cast<double>(items), maps_but_potential);
}

std::vector<Start> Mesh::starts(Graph& graph, const std::string& job, Tracer& tracer, std::span<const Target> targets,
                                std::span<const Patch> patches) const {
  // The report's prediction is the one that could be made beforehand.
  graph.expect(
      graph.plan([&](const Machine& machine) { return forecast_of(job, work_on(tracer.tables(), patches), machine); }));
  std::vector<Start> starts;
  std::set<std::size_t> places;
  for (const auto& of_rank : graph.ranks().all_gather(scan_cells(graph, job, targets, patches, starts)))
    places.insert(of_rank.begin(), of_rank.end());
  std::vector<Patch> needed;
  needed.reserve(places.size());
  for (const std::size_t place : places) needed.push_back(patches[place]);
  sort_by_place(needed);

  const Portion own = portion_in(graph, graph.plan([&](const Machine& machine) {
    return plan_tiling(machine, work_on(tracer.tables(), needed));
  }));
  const Index end = std::min(own.end, std::ssize(needed));
  if (own.begin < end)
    scan_patches(graph, tracer, targets, std::span(needed).subspan(own.begin, end - own.begin), starts);
  return starts;
}

std::vector<std::size_t> Mesh::scan_cells(Graph& graph, const std::string& job, std::span<const Target> targets,
                                          std::span<const Patch> patches, std::vector<Start>& starts) const {
  const Tiling tiling = graph.tiling(job, cells);
  std::vector<std::size_t> needed;
  std::mutex mutex;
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
        const Scan scan{place, Start{}, deflections, mixes_, targets, found};
        scan.run();
        std::vector<std::size_t> own;
        for (std::size_t p = 0; p < patches.size(); ++p) {
          const Box under = cells_under(patches[p].bounds(), grid_, box);
          if (under.size() > 0 && scan.may_hold_image(under, patches[p].sway())) own.push_back(p);
        }
        const std::lock_guard lock(mutex);
        starts.insert(starts.end(), found.begin(), found.end());
        needed.insert(needed.end(), own.begin(), own.end());
      };
      graph.io<Many<In<double>>>(scanner, {1}, search, layers);
    });
  });
  return needed;
}

void Mesh::scan_patches(Graph& graph, Tracer& tracer, std::span<const Target> targets, std::span<const Patch> patches,
                        std::vector<Start>& starts) const {
  std::mutex mutex;
  for (Index next = 0; next < std::ssize(patches);) {
    const Index begin = next;
    std::vector<Ray> rays;
    while (next < std::ssize(patches) && std::ssize(rays) * std::ssize(layers_) < rays_at_once)
      patches[next++].add_vertices(rays);
    std::vector<std::vector<double>> deflections;
    for (const double z : layers_) {
      const double nearness = tracer.nearness_of(z);
      for (Ray& ray : rays) ray.nearness = nearness;
      deflections.push_back(tracer.maps(rays, {deflection_maps, tables_->order()}));
    }
    const auto search = [&](std::span<const Patch> some, Index first) {
      std::vector<Start> found;
      for (const Patch& patch : some) {
        const Shape shape{patch.shape().nx, patch.shape().ny, 2};
        std::vector<In<double>> layers;
        layers.reserve(deflections.size());
        for (const std::vector<double>& layer : deflections)
          layers.emplace_back(&layer[first], shape, shape.nx, std::ssize(rays));
        const auto place = [&](Index i, Index j) { return rays[first + j * shape.nx + i].at; };
        Scan{place, patch.pattern(), layers, mixes_, targets, found}.run();
        first += shape.nx * shape.ny;
      }
      const std::lock_guard lock(mutex);
      starts.insert(starts.end(), found.begin(), found.end());
    };
    graph.run([&] {
      constexpr Index patches_in_task = 16;
      for (Index at = begin, first = 0; at < next; at += patches_in_task) {
        const std::span<const Patch> some = patches.subspan(at, std::min(patches_in_task, next - at));
        Index count = 0;
        for (const Patch& patch : some) count += patch.shape().size();
        graph.scan(scanner, {}, 2 * count * std::ssize(layers_) * Index{sizeof(double)}, [=] { search(some, first); });
        first += count;
      }
    });
  }
}

}  // namespace startile::lens::detail
