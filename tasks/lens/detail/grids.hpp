// What all jobs on a grid share.
#pragma once

#include <startile/codelets/lens/table.hpp>
#include <startile/tasks/lens.hpp>

namespace startile::lens::detail {

inline constexpr auto map_writer = "write_maps";

/// Checks a request, and returns a bit for each of its maps.
unsigned checked_maps(const MapRequest& request);

/// Throws InputError for a field that is empty or too large.
void check_field(const Field& field);

/// Returns a grid of cells no larger than the step. Throws InputError if the field is empty or too large.
Grid grid_of(const Field& field, double step_arcsec);

inline Axis x_axis(const Grid& grid) { return {grid.field.x_min, grid.step_x(), grid.nx}; }
inline Axis y_axis(const Grid& grid) { return {grid.field.y_min, grid.step_y(), grid.ny}; }

inline Offset pixel_at(const Grid& grid, Index i, Index j) {
  return {grid.field.x_min + static_cast<double>(i) * grid.step_x(),
          grid.field.y_min + static_cast<double>(j) * grid.step_y()};
}

template <class T>
constexpr double effective_tolerance(double asked) {
  return std::max(asked, sizeof(T) == 8 ? 1e-7 : 2e-4);
}

/// Returns the request for tiling a grid whose entire load is `whole`. `taker` names the I/O task that receives each
/// pixel's bytes, or is null if they stay in the caller's array.
TilingRequest pixels_of(const Grid& grid, const Load& whole, Index bytes_per_pixel, const char* taker, Index edge);

/// Calls `evaluate(box, tile)` for this rank's tiles, and hands each to the sink.
template <class T, class Evaluate>
void stream_maps(Graph& graph, const Tiling& tiling, Index planes, Evaluate evaluate, MapSink<T> sink) {
  const auto shared_sink = std::make_shared<const MapSink<T>>(std::move(sink));
  tiling.for_each(graph.ranks().rank(), [&](const Box& box) {
    const Tile<T> tile = graph.buffer<T>({box.nx, box.ny, planes});
    evaluate(box, tile);
    graph.write(map_writer, tile, [shared_sink, box](In<T> values) { (*shared_sink)(box, values); });
  });
}

}  // namespace startile::lens::detail
