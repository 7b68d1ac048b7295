#include <startile/codelets/lens/posterior.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>
#include <startile/tasks/lens/detail/far_tables.hpp>

namespace startile::lens {

using namespace detail;

namespace {

/// Whether the sum would lose more than its stated accuracy in float, which holds 7 digits of the largest values.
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

/// A request in the codelets' terms: with a plain table, or with those for interpolating and tracing.
template <class T>
class Job {
 public:
  Job(const Model& model, const MapRequest& request, bool is_streamed) {
    const Grid& grid = request.grid;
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
    load.bytes_down = pixels.compute.bytes_down * static_cast<double>(grid.nx * grid.ny);
    if (far_) pixels = FarTables::in_leaves(pixels);
  }

  /// What submits the task for a tile.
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

  std::string name;
  Load load;
  TilingRequest pixels;

 private:
  unsigned maps_ = 0;
  Table<T> table_;
  std::optional<FarTables> far_;
};

}  // namespace

const char* map_name(Map map) {
  constexpr std::array names{"alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "rotation", "potential"};
  return names.at(static_cast<std::size_t>(map));
}

template <class T>
void maps(Graph& graph, const Model& model, const MapRequest& request, MapSink<T> sink) {
  const Job<T> job(model, request, true);
  const Tiling tiling = graph.tiling(job.name, job.pixels);
  stream_maps<T>(graph, tiling, std::ssize(request.maps), job.evaluator(graph), std::move(sink));
}

template <class T>
Tiling maps(Graph& graph, const Model& model, const MapRequest& request, const View<T>& planes) {
  const Job<T> job(model, request, false);
  graph.ranks().together([&] {
    if (planes.shape != Shape{request.grid.nx, request.grid.ny, std::ssize(request.maps)})
      throw InputError("the array for the maps must be nx x ny x the number of maps");
  });
  Tiling tiling = graph.tiling(job.name, job.pixels);
  const auto evaluate = job.evaluator(graph);
  tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
    const Tile<T> tile = graph.borrow(planes.part(box));
    evaluate(box, tile);
    graph.done_with(tile);
  });
  return tiling;
}

template <class T>
Load maps_load(const Model& model, const MapRequest& request) {
  return Job<T>(model, request, false).load;
}

template <class T>
Prospect maps_prospect(const Model& model, const MapRequest& request) {
  const Job<T> job(model, request, true);
  return {{{job.name, job.pixels}}};
}

template <class T>
Forecast maps_forecast(const Machine& machine, const Model& model, const MapRequest& request, bool is_streamed) {
  const Job<T> job(model, request, is_streamed);
  return forecast_of(job.name, job.pixels, machine);
}

std::vector<Load> codelet_loads() {
  constexpr unsigned deflection = 1U << MAP_ALPHA_X;
  constexpr unsigned hessian = 1U << MAP_KAPPA;
  constexpr unsigned potential = 1U << MAP_POTENTIAL;
  std::vector<Load> loads;
  const auto traced = [](unsigned maps, int order) { return PlaneTables().args(0, maps, order); };
  for (const TraceArgs& args : {traced(all_maps, 0), traced(hessian, 0), traced(deflection, 1)})
    loads.push_back(load_of<TracePoints>(args));
  FarTile tile{};
  for (const unsigned maps : {deflection, hessian, deflection | hessian, potential, hessian | potential}) {
    tile.maps = maps;
    loads.push_back(load_of<EvaluateGrid<double>>({{}, {}, maps}));
    loads.push_back(load_of<EvaluateGrid<float>>({{}, {}, maps}));
    loads.push_back(load_of<EvaluateFar<double>>({tile, {}}));
  }
  for (const int order : {0, 1}) {
    tile.order = order;
    for (const unsigned maps : {deflection, hessian}) loads.push_back(load_of<TraceGrid<double>>(traced(maps, order)));
    for (const int planes : {0, 2})
      loads.push_back(load_of<EvaluatePosterior<double>>({tile, {}, 1, 0, {0, 0, 0, planes, 0, 0}}));
  }
  return loads;
}

template void maps<float>(Graph&, const Model&, const MapRequest&, MapSink<float>);
template void maps<double>(Graph&, const Model&, const MapRequest&, MapSink<double>);
template Tiling maps<float>(Graph&, const Model&, const MapRequest&, const View<float>&);
template Tiling maps<double>(Graph&, const Model&, const MapRequest&, const View<double>&);
template Forecast maps_forecast<float>(const Machine&, const Model&, const MapRequest&, bool);
template Forecast maps_forecast<double>(const Machine&, const Model&, const MapRequest&, bool);
template Prospect maps_prospect<float>(const Model&, const MapRequest&);
template Prospect maps_prospect<double>(const Model&, const MapRequest&);
template Load maps_load<float>(const Model&, const MapRequest&);
template Load maps_load<double>(const Model&, const MapRequest&);

}  // namespace startile::lens
