#include <fmt/core.h>

#include <cmath>
#include <startile/codelets/lens/evaluate.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens.hpp>
#include <startile/tasks/lens/detail/deflectors.hpp>

namespace startile::lens {

using namespace detail;

static_assert(map_count == MAP_COUNT && static_cast<int>(Map::potential) == MAP_POTENTIAL);

namespace {

constexpr auto writer = "write_maps";

const char* job_name(bool is_streamed) { return is_streamed ? "lens_maps_streamed" : "lens_maps"; }

void check_grid(const Grid& grid) {
  if (std::min(grid.nx, grid.ny) < 2 || std::max(grid.nx, grid.ny) > max_side) {
    throw InputError(
        fmt::format("`--size` is {} x {}, and each side must be from 2 to {}", grid.nx, grid.ny, max_side));
  }
  const Field& f = grid.field;
  const std::string field = fmt::format("the `field` (`--field`) {},{},{},{}", f.x_min, f.x_max, f.y_min, f.y_max);
  if (!(f.x_min < f.x_max && f.y_min < f.y_max))
    throw InputError(field + " is empty: each minimum must be under its maximum");
  if (std::min(grid.step_x(), grid.step_y()) < 1e-9) throw InputError(field + " has pixels under 1e-9 arcsec");
  if (std::max({-f.x_min, f.x_max, -f.y_min, f.y_max}) > max_angle_arcsec) {
    throw InputError(fmt::format("{} reaches beyond {:g} arcsec", field, max_angle_arcsec));
  }
}

/// A request in the codelet's terms.
template <class T>
struct Job {
  Table<T> table;
  unsigned maps = 0;

  Job(const Model& model, const MapRequest& request) {
    const Grid& grid = request.grid;
    check_model(model, request.z_source);
    check_grid(grid);
    for (const Map map : request.maps) {
      const unsigned bit = 1U << static_cast<unsigned>(map);
      if (bit <= maps) throw InputError("the maps must be in the order of the enumeration, each at most once");
      maps |= bit;
    }
    if (maps == 0) throw InputError("`--maps`: no map is asked for");
    table = make_table<T>(deflectors(model.halos, model.cosmology, request.z_source),
                          {grid.field.x_min, grid.step_x(), grid.nx}, {grid.field.y_min, grid.step_y(), grid.ny});
  }

  [[nodiscard]] typename EvaluateGrid<T>::Args args(const Box& box) const { return {box, table.counts, maps}; }
  [[nodiscard]] Index bytes_per_pixel() const { return std::popcount(maps) * static_cast<Index>(sizeof(T)); }

  [[nodiscard]] TilingRequest pixels(const MapRequest& request, bool is_streamed) const {
    Load per_pixel = load_of<EvaluateGrid<T>>(args({0, 0, 1, 1}));
    per_pixel.bytes_down = static_cast<double>(bytes_per_pixel());
    return {.nx = request.grid.nx,
            .ny = request.grid.ny,
            .compute = per_pixel,
            .io = std::vector(is_streamed ? 1 : 0, io_load(writer, per_pixel.bytes_down)),
            .bytes_per_cell = bytes_per_pixel(),
            .buffered = is_streamed,
            .edge = request.tile};
  }
};

}  // namespace

const char* map_name(Map map) {
  constexpr std::array names{"alphax", "alphay", "kappa", "gamma1", "gamma2", "mu", "potential"};
  return names.at(static_cast<std::size_t>(map));
}

template <class T>
void maps(Graph& graph, const Model& model, const MapRequest& request, MapSink<T> sink) {
  const Job<T> job(model, request);
  const Tiling tiling = graph.tiling(job_name(true), job.pixels(request, true));

  const auto halos = graph.copy_of<Entry<T>>(job.table.entries);
  const auto shared_sink = std::make_shared<const MapSink<T>>(std::move(sink));
  tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
    const Tile<T> tile = graph.buffer<T>({box.nx, box.ny, std::ssize(request.maps)});
    graph.submit<EvaluateGrid<T>>(job.args(box), halos, tile);
    graph.write(writer, tile, [shared_sink, box](In<T> planes) { (*shared_sink)(box, planes); });
  });
}

template <class T>
Tiling maps(Graph& graph, const Model& model, const MapRequest& request, const View<T>& planes) {
  const Job<T> job(model, request);
  if (planes.shape != Shape{request.grid.nx, request.grid.ny, std::ssize(request.maps)}) {
    throw InputError("the array for the maps must be nx x ny x the number of maps");
  }
  Tiling tiling = graph.tiling(job_name(false), job.pixels(request, false));

  const auto halos = graph.copy_of<Entry<T>>(job.table.entries);
  tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
    const Tile<T> tile = graph.borrow(planes.part(box));
    graph.submit<EvaluateGrid<T>>(job.args(box), halos, tile);
    graph.done_with(tile);
  });
  return tiling;
}

template <class T>
Load maps_load(const Model& model, const MapRequest& request) {
  const TilingRequest pixels = Job<T>(model, request).pixels(request, false);
  return pixels.compute.times(static_cast<double>(pixels.nx * pixels.ny));
}

template <class T>
Forecast maps_forecast(const Machine& machine, const Model& model, const MapRequest& request, bool is_streamed) {
  return forecast_of(job_name(is_streamed), Job<T>(model, request).pixels(request, is_streamed), machine);
}

std::vector<Load> codelet_loads() {
  constexpr unsigned deflection = 1U << MAP_ALPHA_X;
  constexpr unsigned hessian = 1U << MAP_KAPPA;
  constexpr unsigned potential = 1U << MAP_POTENTIAL;
  std::vector<Load> loads{load_of<EvaluatePoints>({})};
  for (const unsigned maps : {deflection, hessian, deflection | hessian, potential, hessian | potential}) {
    loads.push_back(load_of<EvaluateGrid<double>>({{}, {}, maps}));
    loads.push_back(load_of<EvaluateGrid<float>>({{}, {}, maps}));
  }
  return loads;
}

template void maps<float>(Graph&, const Model&, const MapRequest&, MapSink<float>);
template void maps<double>(Graph&, const Model&, const MapRequest&, MapSink<double>);
template Tiling maps<float>(Graph&, const Model&, const MapRequest&, const View<float>&);
template Tiling maps<double>(Graph&, const Model&, const MapRequest&, const View<double>&);
template Forecast maps_forecast<float>(const Machine&, const Model&, const MapRequest&, bool);
template Forecast maps_forecast<double>(const Machine&, const Model&, const MapRequest&, bool);
template Load maps_load<float>(const Model&, const MapRequest&);
template Load maps_load<double>(const Model&, const MapRequest&);

}  // namespace startile::lens
