#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/far_tables.hpp>

namespace startile::lens::detail {

namespace {

/// The share of the interval from `low` to `high` that is within `reach` of `centre`.
double overlap(double low, double high, double centre, double reach) {
  return std::max(0.0, std::min(high, centre + reach) - std::max(low, centre - reach)) / (high - low);
}

}  // namespace

// Each node more gains a factor of 6 on a far halo's amplitude. The potential's error also grows with the box.
int order_for(std::span<const Deflector> halos, const Grid& grid, unsigned maps, double tolerance) {
  if (tolerance == 0) return 0;
  double amplitude = 100;
  const double leaf = int{CPU_LEAF} * std::min(grid.step_x(), grid.step_y());
  for (const Deflector& halo : halos)
    amplitude +=
        halo.shape == Deflector::Shape::point ? std::abs(halo.amplitude) / std::min(1.0, leaf) : reach_of(halo);
  if ((wanted_for(maps) & WANT_POTENTIAL) != 0)
    amplitude *= std::max(1.0, int{CPU_TOP} * std::max(grid.step_x(), grid.step_y()) / 2 / 100);
  const double order = std::max(4.0, std::ceil(std::log(amplitude / tolerance) / std::log(6)));
  return order <= int{FAR_ORDER} ? static_cast<int>(order) : 0;
}

FarTables::FarTables(std::vector<LensPlanes> lists, const Grid& grid, unsigned maps, double tolerance, bool pads)
    : starts_{0}, grid_(grid), maps_(maps), order_(tolerance > 0 ? 1 : 0) {
  std::size_t longest = 0;
  for (const LensPlanes& list : lists) longest = std::max(longest, lists_.emplace_back(list.scaled_halos()).size());
  if (std::ranges::any_of(lists, &LensPlanes::is_traced)) {
    if ((wanted_for(maps) & WANT_POTENTIAL) != 0)
      throw InputError(parameter("maps", "potential") + ": halos at several redshifts have no one potential; " +
                       parameter("planes", "summed") + " gives that of their plain sum");
    for (const LensPlanes& list : lists) planes_ = std::max(planes_, narrow(std::ssize(list.all())));
    traced_ = std::move(lists);
  }
  for (std::vector<Deflector>& list : lists_) {
    if (pads) list.resize(longest, {.shape = Deflector::Shape::sheet});  // A sheet without mass fills a gap.
    const int order = order_for(list, grid, maps, tolerance);
    order_ = order == 0 || order_ == 0 ? 0 : std::max(order_, order);
    if (starts_.back() + std::ssize(list) > max_halos_in_all)
      throw InputError(
          fmt::format("the job has more than {} halos in all: lower {}", max_halos_in_all, parameter("samples")));
    starts_.push_back(starts_.back() + narrow(std::ssize(list)));
  }
}

FarTile FarTables::tile(const Box& box, Index list) const {
  return {grid_.step_x(), grid_.step_y(), narrow(box.x), narrow(box.y),
          narrow(box.nx), narrow(box.ny), starts_[list], starts_[list + 1] - starts_[list],
          order_,         maps_};
}

Tracing FarTables::tracing(Index list) const {
  return {grid_.field.x_min, grid_.field.y_min, narrow(list * planes_), planes_, 0, 0};
}

TraceArgs FarTables::trace_args(const Box& box, Index list) const {
  const auto is_cut = [](const Deflector& halo) {
    return halo.shape == Deflector::Shape::isothermal && std::isfinite(halo.cut_arcsec);
  };
  return {tile(box, list), tracing(list), narrow(std::ranges::count_if(lists_[list], is_cut))};
}

// A halo is near within an ellipse, for which a square of the same area stands here.
Crowding FarTables::crowding(const Box& box, Index list) const {
  const auto count = static_cast<double>(lists_[list].size());
  if (order_ == 0 || box.size() == 0) return {count, count};
  const Offset low = pixel_at(grid_, box.x, box.y);
  const Offset high = pixel_at(grid_, box.x + box.nx, box.y + box.ny);
  const auto near = [&](int side) {
    const double reach = FAR_REACH * side * std::max(grid_.step_x(), grid_.step_y()) / 2;
    double sum = 0;
    for (const Deflector& halo : lists_[list]) {
      const double q = flatness_of(halo);
      const double area = std::numbers::pi * (reach * reach - std::pow(smooth_radius_of(halo), 2)) / q;
      if (area <= 0) continue;
      const double half = std::sqrt(area) / 2;
      sum += overlap(low.x_arcsec, high.x_arcsec, halo.x_arcsec, half) *
             overlap(low.y_arcsec, high.y_arcsec, halo.y_arcsec, half);
    }
    return sum;
  };
  return {near(FAR_BLOCK), near(FAR_LEAF)};
}

Load FarTables::load() const {
  const auto of_list = [&](Index list) {
    return is_traced() ? load_of<TraceGrid<double>>(trace_args(whole(), list))
                       : load_of<EvaluateFar<double>>({tile(whole(), list), crowding(whole(), list)});
  };
  Load load = of_list(0);
  for (Index list = 1; list < size(); ++list) load.add(of_list(list));
  return load;
}

TilingRequest FarTables::in_leaves(TilingRequest request, Index overlap) {
  request.grain = FAR_LEAF - overlap;
  request.least_for_accelerator = Index{512} * FAR_LEAF * FAR_LEAF;  // A team takes a leaf.
  return request;
}

FarTables::InGraph::InGraph(Graph& graph, const FarTables& tables) : graph_(graph), tables_(tables) {
  const Axis x = x_axis(tables.grid_);
  const Axis y = y_axis(tables.grid_);
  PlaneTables all;
  all.halos.reserve(tables.starts_.back());
  const double rounding =
      std::hypot(x.rounding_at(static_cast<double>(x.count)), y.rounding_at(static_cast<double>(y.count)));
  for (const LensPlanes& list : tables.traced_) all.append(list, tables.planes_, rounding);
  for (Index list = 0; list < tables.size() && !tables.is_traced(); ++list)
    std::ranges::copy(make_table<double>(tables.lists_[list], x, y).entries, std::back_inserter(all.halos));
  planes = graph.copy_of<Plane>(all.planes);
  halos = graph.copy_of<Entry<double>>(all.halos);
  basis = graph.copy_of<double>(far_basis(tables.order_));
}

const Tile<double>& FarTables::InGraph::nodes_for(const FarTile& tile) {
  if (nodes_ && blocks_in(tile) <= blocks_) return nodes_;
  const Index affordable = graph_.own_rank().memory_bytes / 8 / (block_values(FAR_ORDER) * Index{sizeof(double)});
  blocks_ = std::max(blocks_in(tile), std::min<Index>(affordable, 1024));
  return nodes_ = graph_.device_scratch<double>({blocks_ * block_values(tile.order)});
}

}  // namespace startile::lens::detail
