// Rays in rounds, for searches in which each round depends on the last. Each rank traces its own.
#pragma once

#include <map>
#include <startile/tasks/lens/detail/planes.hpp>

namespace startile::lens::detail {

struct Ray {
  Offset at;
  int depth = 0;  ///< From the tracer.
};

/// What the lens does to a ray, in the order of the maps.
struct Traced {
  double alpha_x, alpha_y, kappa, gamma1, gamma2, mu, potential;

  [[nodiscard]] Offset source_of(const Offset& at) const { return {at.x_arcsec - alpha_x, at.y_arcsec - alpha_y}; }
};

double distance(const Offset& a, const Offset& b);

class Tracer {
 public:
  /// `edge` is a job's `tile`: if it is not 0, a task takes its square of rays.
  Tracer(Graph& graph, Planes planes, Index edge);

  [[nodiscard]] const Planes& planes() const { return planes_; }
  /// A number for rays that take this share of each plane, or that come from this redshift.
  int depth_of(std::vector<double> weights);
  int depth_at(double z_source);
  [[nodiscard]] const std::vector<double>& weights(int depth) const { return weights_[depth]; }

  /// It waits for all the graph's tasks on this rank.
  std::vector<Traced> trace(std::span<const Ray> rays, int want = EvaluatePoints::without_potential);

 private:
  Graph& graph_;
  Planes planes_;
  Index tile_;
  Machine own_;
  std::vector<Tile<Entry<double>>> halos_;
  std::vector<std::vector<double>> weights_;
  std::map<double, int> depths_;
};

/// Items from `begin` up to `end`.
struct Portion {
  Index begin = 0;
  Index end = 0;
};

/// Shares the cells of a request between the ranks by their speed, and expects their work. Collective.
Portion own_portion(Graph& graph, const std::string& job, const TilingRequest& request);
Portion portion_in(const Graph& graph, const Tiling& tiling);

/// All ranks' items one after another, on rank 0. Collective.
template <class T>
std::vector<T> joined(const Graph& graph, const std::vector<T>& own) {
  std::vector<T> all;
  for (const std::vector<T>& part : graph.ranks().gather(own)) all.insert(all.end(), part.begin(), part.end());
  return all;
}

}  // namespace startile::lens::detail
