#include <startile/apps/lens/commands/magnification.hpp>

namespace startile::cli {

lens::MapsJob<double> MagnificationPicture::map_job(const lens::Grid& grid, const View<double>& mu) const {
  constexpr double tolerance = 1e-5;
  return {par_.model, {grid, z_source_, {lens::Map::mu}, 0, tolerance}, mu};
}

lens::CurvesJob MagnificationPicture::curves_job(const lens::Grid& grid) const {
  return {par_.model, {grid.field, z_source_, std::max(grid.step_x(), grid.step_y()) / 2}};
}

void MagnificationPicture::plan(const lens::Field& field, double z_source, JobPredictions& work, bool finds_curves) {
  if (!files_.is_wanted()) return;
  field_ = field;
  z_source_ = z_source;
  finds_curves_ = finds_curves;
  const lens::Grid grid = formats::picture_grid(field);
  work.add_stages_of(map_job(grid, {}));
  if (finds_curves) work.add_stages_of(curves_job(grid));
}

LensBackdrop MagnificationPicture::compute(Graph& graph, std::span<const lens::Image> images) const {
  if (!files_.is_wanted()) return {};
  const double margin = std::max(field_.x_max - field_.x_min, field_.y_max - field_.y_min) / 50;
  lens::Field field = field_;
  for (const lens::Image& image : images) field = lens::including(field, image.at, image.radius_arcsec + margin);
  const lens::Grid grid = formats::picture_grid(field);
  LensBackdrop backdrop{grid, std::vector<double>(grid.nx * grid.ny), {}};
  const View<double> mu{backdrop.mu.data(), {grid.nx, grid.ny}};
  graph.run([&] { graph.gather(map_job(grid, mu).run(graph), mu); });
  if (finds_curves_) backdrop.curves = curves_job(grid).run(graph);
  return backdrop;
}

void MagnificationPicture::write(const LensBackdrop& backdrop,
                                 const std::function<formats::Marks()>& make_marks) const {
  files_.write([&] {
    return formats::magnification_figure(par_, backdrop.grid, z_source_, backdrop.mu, backdrop.curves, make_marks());
  });
}

}  // namespace startile::cli
