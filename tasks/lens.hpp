/// @file
/// Strong lensing by a cluster: maps on a grid, and the same quantities at points. The headers in lens/ have images,
/// critical curves, masses and posteriors. lens/staged_job.hpp describes the shape that all these jobs share.
#pragma once

#include <span>
#include <startile/tasks/lens/model.hpp>
#include <startile/tasks/lens/staged_job.hpp>

namespace startile::lens {

/// A lensing quantity. The deflection is in arcsec, the potential is in arcsec², and the rest have no unit. A ray that
/// is traced through several planes has a rotation and no potential: `MapsJob` then refuses the potential, and
/// `PointsJob` gives NaN for it.
enum class Map { alpha_x, alpha_y, kappa, gamma1, gamma2, mu, rotation, potential };
inline constexpr int map_count = 8;

/// Returns a map's name as file names have it: "alphax", "kappa" and so on.
const char* map_name(Map map);

/// The most pixels on a side of a grid.
inline constexpr Index max_side = Index{1} << 20;

/// Points that cover a field evenly. Pixel (0, 0) is at the field's low corner, and pixel (nx − 1, ny − 1) at its high
/// corner. Each side has from 2 to `max_side` pixels, which lie at least 1e-9 arcsec apart.
struct Grid {
  Field field;
  Index nx = 0;
  Index ny = 0;

  /// Returns the distance between two columns, in arcsec.
  [[nodiscard]] double step_x() const { return (field.x_max - field.x_min) / static_cast<double>(nx - 1); }
  /// Returns the distance between two rows, in arcsec.
  [[nodiscard]] double step_y() const { return (field.y_max - field.y_min) / static_cast<double>(ny - 1); }
};

struct MapRequest {
  Grid grid;
  double z_source = normalised;  ///< The source's redshift, which must be behind some halo.
  std::vector<Map> maps;         ///< At least one map, in the order of the enumeration, and each at most once.
  Index tile = 0;                ///< The edge of equal tiles in pixels, or 0 to size them from the performance models.
  /// 0 asks for the plain sum. Above 0, far halos are interpolated, and each error may reach this value or the
  /// precision's own limit, which is 1e-7 for double and 2e-4 for float.
  double tolerance = 0;
};

/// Receives each finished tile once: its place in the grid, and its values as box.nx × box.ny × planes. Several CPU
/// workers may call a sink at the same time.
template <class T>
using MapSink = std::function<void(const Box&, In<T>)>;

/// Computes maps on a grid, with one plane for each of the request's maps. T is float or double.
template <class T>
class MapsJob : public StagedJob {
 public:
  /// Makes a job that streams each rank's tiles to `sink`, within the graph's memory.
  MapsJob(const Model& model, const MapRequest& request, MapSink<T> sink);
  /// Makes a job that fills each rank's tiles of `planes`, an array of nx × ny × maps. A job that is only predicted,
  /// and never run, may be given an empty view.
  MapsJob(const Model& model, const MapRequest& request, const View<T>& planes);

  /// Submits this rank's tiles, whose values are ready after the graph's `wait` or `finish`. Returns the tiling, with
  /// which `Graph::gather` collects an array on rank 0. Collective.
  Tiling run(Graph& graph) const;

 private:
  class Plan;
  std::shared_ptr<const Plan> plan_;
  MapSink<T> sink_;
  View<T> planes_ = {};
};

/// Runs a `MapsJob` that streams to a sink.
template <class T>
void maps(Graph& graph, const Model& model, const MapRequest& request, MapSink<T> sink) {
  MapsJob<T>(model, request, std::move(sink)).run(graph);
}

/// Runs a `MapsJob` that fills an array, and returns its tiling.
template <class T>
Tiling maps(Graph& graph, const Model& model, const MapRequest& request, const View<T>& planes) {
  return MapsJob<T>(model, request, planes).run(graph);
}

/// A ray's place on the sky, within `max_angle_arcsec` of the reference, and its source's redshift, of 0 or more.
struct Point {
  double x_arcsec = 0;
  double y_arcsec = 0;
  double z_source = normalised;
};

/// Computes every map's value at a list of points, in double.
class PointsJob {
 public:
  /// A point whose source is behind no halo is not lensed, but at least one source must be behind a halo. `tile` is the
  /// number of points in a task, or 0 to size the tasks from the performance models. The potential takes most of the
  /// time, so `with_potential` can leave it out.
  PointsJob(const Model& model, std::span<const Point> points, Index tile = 0, bool with_potential = true);

  /// Returns the job's work, by which `SessionOptions::expected` chooses devices.
  [[nodiscard]] std::vector<Load> loads() const;
  /// Predicts the job's work, memory and traffic on `machine`, without running it.
  [[nodiscard]] Forecast forecast(const Machine& machine) const;
  /// Returns the first map's values at all points, then the next map's, and so on in the order of `Map`. Without the
  /// potential, the result is one map shorter. Only rank 0 gets all values. Collective, and waits for its tasks.
  std::vector<double> run(Graph& graph) const;

 private:
  struct Plan;
  std::shared_ptr<const Plan> plan_;
  std::span<const Point> points_;
};

/// Runs a `PointsJob`, and returns its values.
std::vector<double> points(Graph& graph, const Model& model, std::span<const Point> points, Index tile = 0,
                           bool with_potential = true);

/// Takes each halo's centre for the place where the halo appears on the sky, and returns the model with those centres
/// traced to their own planes. The model's planes must be `traced`. Needs no session.
Model with_seen_centres(Model model);

}  // namespace startile::lens
