// Draws lists of components as images, on the site that needs them.
#pragma once

#include <map>
#include <startile/tasks/radio/components.hpp>

namespace startile::radio::detail {

/// A Painter keeps the kernel of each scale that it has drawn, so one should serve all of a job's models.
class Painter {
 public:
  Painter(Graph& graph, const Shape& image) : graph_(graph), image_(image) {}

  /// Returns a new tile on `group` with these rows of the model's image, in Jy per pixel.
  Tile<double> rows_of(const SkyModel& model, const Box& rows, int group);
  /// Adds these rows of the model's image to a tile that holds them.
  void add(const SkyModel& model, const Box& rows, int group, const Tile<double>& band);

 private:
  struct Kernel {
    Index reach;
    Tile<const float> quadrant;
  };

  const Kernel& kernel_of(ScaleShape shape, double scale);
  void draw(const SkyModel& model, const Box& rows, int group, const Tile<double>& band, bool clears);

  Graph& graph_;
  Shape image_;
  std::map<std::pair<ScaleShape, double>, Kernel> kernels_;
};

}  // namespace startile::radio::detail
