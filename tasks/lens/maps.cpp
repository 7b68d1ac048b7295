#include <startile/codelets/lens/evaluate.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/far_tables.hpp>

namespace startile::lens {

using namespace detail;

namespace {

/// Returns true if the sum would lose more than its stated accuracy in float, which holds 7 digits of the largest
/// values.
bool outgrows_float(std::span<const Deflector> halos, const Field& field, unsigned maps) {
  if (std::ranges::count(halos, Deflector::Shape::point, &Deflector::shape) > 0) return true;
  for (const double across : {0.0, 0.5, 1.0}) {
    for (const double up : {0.0, 0.5, 1.0}) {
      const double x = std::lerp(field.x_min, field.x_max, across);
      const double y = std::lerp(field.y_min, field.y_max, up);
      double deflection = 0;
      double potential = 0;
      for (const Deflector& halo : halos) {
        const double apart = std::sqrt(std::pow(x - halo.x_arcsec, 2) + std::pow(y - halo.y_arcsec, 2));
        deflection += greatest_deflection(halo, apart, apart);
        potential += apart * greatest_deflection(halo, 0, apart);
      }
      if (((maps & deflection_maps) != 0 && deflection > 300) || ((maps >> MAP_POTENTIAL) != 0 && potential > 3e4))
        return true;
    }
  }
  return false;
}

}  // namespace

/// A request in the codelets' terms: a plain table of halos, or the tables for interpolating and tracing.
template <class T>
class MapsJob<T>::Plan {
 public:
  Plan(const Model& model, const MapRequest& request, bool to_sink)
      : is_streamed(to_sink), shape{request.grid.nx, request.grid.ny, std::ssize(request.maps)} {
    const Grid& grid = request.grid;
    Load load;
    const LensPlanes planes(model, request.z_source);
    maps_ = checked_maps(request);
    const std::vector<Deflector> halos = planes.scaled_halos();
    const double tolerance = request.tolerance > 0 ? effective_tolerance<T>(request.tolerance) : 0;
    if (planes.is_traced() || order_for(halos, grid, maps_, tolerance) > 0 ||
        (sizeof(T) == 4 && outgrows_float(halos, grid.field, maps_))) {
      far_.emplace(std::vector(1, planes), grid, maps_, tolerance);
      load = far_->load();
    } else {
      table_ = make_table<T>(halos, x_axis(grid), y_axis(grid));
      load = load_of<EvaluateGrid<T>>({{0, 0, grid.nx, grid.ny}, table_.counts, maps_});
    }
    name = std::string(planes.is_traced() ? "lens_traced"
                       : far_             ? "lens_far"
                                          : "lens_maps") +
           (is_streamed ? "_streamed" : "");
    pixels = pixels_of(grid, load, std::popcount(maps_) * Index{sizeof(T)}, is_streamed ? map_writer : nullptr,
                       request.tile);
    if (far_) pixels = FarTables::in_leaves(pixels);
  }

  /// Returns a function that submits the task for one tile.
  [[nodiscard]] std::function<void(const Box&, const Tile<T>&)> evaluator(Graph& graph) const {
    if (far_) {
      return [tables = FarTables::InGraph(graph, *far_)](const Box& box, const Tile<T>& tile) mutable {
        tables.evaluate(box, tile);
      };
    }
    return [this, &graph, halos = graph.copy_of<Entry<T>>(table_.entries)](const Box& box, const Tile<T>& tile) {
      graph.submit<EvaluateGrid<T>>({box, table_.counts, maps_}, halos, tile);
    };
  }

  bool is_streamed;
  Shape shape;
  std::string name;
  TilingRequest pixels;

 private:
  unsigned maps_ = 0;
  Table<T> table_;
  std::optional<FarTables> far_;
};

const char* map_name(Map map) {
  constexpr std::array names{"alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "rotation", "potential"};
  return names.at(static_cast<std::size_t>(map));
}

template <class T>
MapsJob<T>::MapsJob(const Model& model, const MapRequest& request, MapSink<T> sink)
    : plan_(std::make_shared<const Plan>(model, request, true)), sink_(std::move(sink)) {
  add_stage(plan_->name, plan_->pixels);
}

template <class T>
MapsJob<T>::MapsJob(const Model& model, const MapRequest& request, const View<T>& planes)
    : plan_(std::make_shared<const Plan>(model, request, false)), planes_(planes) {
  add_stage(plan_->name, plan_->pixels);
}

template <class T>
Tiling MapsJob<T>::run(Graph& graph) const {
  if (plan_->is_streamed) {
    Tiling tiling = graph.tiling(plan_->name, plan_->pixels);
    stream_maps<T>(graph, tiling, plan_->shape.nz, plan_->evaluator(graph), sink_);
    return tiling;
  }
  graph.ranks().together([&] {
    if (planes_.shape != plan_->shape) throw InputError("the array for the maps must be nx x ny x the number of maps");
  });
  Tiling tiling = graph.tiling(plan_->name, plan_->pixels);
  const auto evaluate = plan_->evaluator(graph);
  tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
    const Tile<T> tile = graph.borrow(planes_.part(box));
    evaluate(box, tile);
    graph.done_with(tile);
  });
  return tiling;
}

template class MapsJob<float>;
template class MapsJob<double>;

}  // namespace startile::lens
