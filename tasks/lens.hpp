// Strong lensing by a cluster: maps on a grid, and the same quantities at points. lens/ has the headers for images,
// critical curves, masses and posteriors.
#pragma once

#include <span>
#include <startile/runtime/graph.hpp>
#include <startile/tasks/lens/model.hpp>

namespace startile::lens {

/// The deflection is in arcsec, and the potential in arcsec². A ray that is traced through several planes has a
/// rotation, and no potential: `maps` then refuses the potential, and `points` gives NaN.
enum class Map { alpha_x, alpha_y, kappa, gamma1, gamma2, mu, rotation, potential };
inline constexpr int map_count = 8;

/// As in file names: "alphax", "kappa" and so on.
const char* map_name(Map map);

inline constexpr Index max_side = Index{1} << 20;

/// Pixel (0, 0) is at the field's low corner, and pixel (nx − 1, ny − 1) at its high one.
struct Grid {
  Field field;
  Index nx = 0;
  Index ny = 0;

  [[nodiscard]] double step_x() const { return (field.x_max - field.x_min) / static_cast<double>(nx - 1); }
  [[nodiscard]] double step_y() const { return (field.y_max - field.y_min) / static_cast<double>(ny - 1); }
};

struct MapRequest {
  Grid grid;
  double z_source = normalised;
  std::vector<Map> maps;  ///< In the order of the enumeration, each at most once.
  Index tile = 0;         ///< The edge of equal tiles, or 0 to size them from the models.
  /// Above 0, far halos are interpolated, and each error may reach this or the precision's own limit.
  double tolerance = 0;
};

/// The work of a job, as far as it is known beforehand.
struct Prospect {
  struct Stage {
    std::string job;
    TilingRequest cells;
  };
  std::vector<Stage> stages;

  void add(const Prospect& next);
  /// For `SessionOptions::expected`.
  [[nodiscard]] std::vector<Load> loads() const;
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
};

/// Gets each finished tile once, with a plane for each map, on several CPU workers at a time.
template <class T>
using MapSink = std::function<void(const Box&, In<T>)>;

// T is float or double. These are collective, and each rank computes its own tiles. They only submit: the results are
// there after the graph's `wait` or `finish`. Bad input throws InputError before anything is submitted.

/// Streams the maps to a sink, within the graph's memory.
template <class T>
void maps(Graph& graph, const Model& model, const MapRequest& request, MapSink<T> sink);

/// Fills this rank's tiles of an array of nx × ny × maps. `Graph::gather` takes the tiling to collect the rest.
template <class T>
Tiling maps(Graph& graph, const Model& model, const MapRequest& request, const View<T>& planes);

/// Checks the input, and gives the work for `SessionOptions::expected`. It needs no session.
template <class T>
Load maps_load(const Model& model, const MapRequest& request);
/// The same for a sink, with the forecast.
template <class T>
Prospect maps_prospect(const Model& model, const MapRequest& request);

struct Point {
  double x_arcsec = 0;
  double y_arcsec = 0;
  double z_source = normalised;
};

/// Every map's value at each point: the first map's at all points, then the next. It waits, and the result is whole
/// on rank 0. A point behind no halo is not lensed, but one must be behind some. `tile` is the number of points in a
/// task, or 0. The potential costs most of the time, and without it the result is one map shorter.
std::vector<double> points(Graph& graph, const Model& model, std::span<const Point> points, Index tile = 0,
                           bool with_potential = true);
Load points_load(const Model& model, std::span<const Point> points);

/// Takes each halo's centre for the place where the halo appears on the sky, and returns the model with the centres
/// traced to their own planes. It needs no session.
Model with_seen_centres(Model model);

/// One load for each variant of each codelet.
std::vector<Load> codelet_loads();

/// Each is of the function of that name. They need no session.
template <class T>
Forecast maps_forecast(const Machine& machine, const Model& model, const MapRequest& request, bool is_streamed);
Forecast points_forecast(const Machine& machine, const Model& model, std::span<const Point> points, Index tile = 0);

}  // namespace startile::lens
