#include <startile/codelets/radio/clean/pixels.hpp>
#include <startile/tasks/radio/detail/clean/painter.hpp>

namespace startile::radio::detail {

Tile<double> Painter::rows_of(const SkyModel& model, const Box& rows, int group) {
  Tile<double> band = graph_.tile_on<double>(group, {rows.nx, rows.ny});
  draw(model, rows, group, band, true);
  return band;
}

void Painter::add(const SkyModel& model, const Box& rows, int group, const Tile<double>& band) {
  draw(model, rows, group, band, false);
}

auto Painter::kernel_of(ScaleShape shape, double scale) -> const Kernel& {
  const auto [own, is_new] = kernels_.try_emplace({shape, scale});
  if (!is_new) return own->second;
  const ScaleKernel kernel(shape, scale, image_);
  return own->second = {kernel.reach, graph_.copy_of<float>(kernel.quadrant)};
}

void Painter::draw(const SkyModel& model, const Box& rows, int group, const Tile<double>& band, bool clears) {
  const auto submit = [&](const std::vector<Drawn>& drawn, const Kernel& kernel) {
    graph_.submit<DrawComponents>(Placement{group},
                                  {rows, narrow(std::ssize(drawn)), narrow(kernel.reach), std::exchange(clears, false)},
                                  graph_.copy_of<Drawn>(drawn), kernel.quadrant, band);
  };
  for (const ScaleLayer& layer : model.layers) {
    if (layer.components.empty()) continue;
    const Kernel& kernel = kernel_of(model.shape, layer.scale);
    std::vector<Drawn> drawn;
    for (const auto& [pixel, flux] :
         components_in(layer, {0, rows.y - kernel.reach, rows.nx, rows.ny + 2 * kernel.reach}))
      drawn.push_back({flux, narrow(pixel % rows.nx), narrow(pixel / rows.nx)});
    if (!drawn.empty()) submit(drawn, kernel);
  }
  if (clears) submit({}, kernel_of(model.shape, 0));
}

}  // namespace startile::radio::detail
