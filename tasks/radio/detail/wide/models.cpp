#include <numeric>
#include <startile/tasks/radio/detail/clean/basis.hpp>
#include <startile/tasks/radio/detail/wide/models.hpp>

namespace startile::radio::detail {

namespace {

template <class V>
Tile<V> read_rows(Graph& graph, const ImageStore& store, const Box& rows) {
  Tile<V> band = graph.tile_on<V>(0, {rows.nx, rows.ny});
  graph.read(store.is_file ? fits_reading_name : copying_name, band,
             [read = store.read, rows](Out<V> pixels) { read(rows, View<V>(pixels)); });
  return band;
}

}  // namespace

template <class V>
ModelLoader loader_of(Graph& graph, Painter& painter, const ImageStore& pixels, const SkyModel* components) {
  if (pixels.read && components == nullptr)
    return loader_of<V>([&graph, pixels](const Box& rows, int) { return read_rows<V>(graph, pixels, rows); });
  return loader_of<double>([&graph, &painter, pixels, components](const Box& rows, int group) {
    if (!pixels.read)
      return components != nullptr ? painter.rows_of(*components, rows, group) : painter.rows_of({}, rows, group);
    Tile<double> band = read_rows<double>(graph, pixels, rows);
    painter.add(*components, rows, group, band);
    return band;
  });
}

SkyModel components_of(Graph& graph, const ImageStore& model, const Shape& shape) {
  const Index lines = std::max<Index>(1, (Index{1} << 16) / shape.nx);
  std::vector<std::vector<Component>> found(ceil_div(shape.ny, lines));
  graph.run([&] {
    for (Index y = 0; y < shape.ny; y += lines) {
      const Box rows{0, y, shape.nx, std::min(lines, shape.ny - y)};
      graph.read("radio_find_components", graph.tile_on<double>(0, {rows.nx, rows.ny}), [&, rows](Out<double> pixels) {
        model.read(rows, View<double>(pixels));
        for (Index k = 0; k < pixels.size(); ++k) {
          if (pixels.data[k] != 0) found[rows.y / lines].push_back({rows.y * rows.nx + k, pixels.data[k]});
        }
      });
    }
  });
  ScaleLayer layer;
  for (const std::vector<Component>& part : found)
    layer.components.insert(layer.components.end(), part.begin(), part.end());
  return {{std::move(layer)}};
}

void add_fit(SpectralModel& spectrum, const JoinedImages& images, const std::vector<SkyModel>& models) {
  const Basis basis(images, {.join_channels = true, .fit_spectral_pol = std::ssize(spectrum.terms)});
  const Basis::Polarisation& own = basis.polarisations.at(std::ranges::find(images.stokes, 1) - images.stokes.begin());
  for (std::size_t term = 0; term < spectrum.terms.size(); ++term) {
    const std::vector<double>& factors = own.to_polynomial.at(term);
    for (std::size_t k = 0; k < models.size(); ++k) {
      add_to(spectrum.terms[term], models[k],
             std::inner_product(factors.begin(), factors.end(), own.to_planes[k].begin(), 0.0));
    }
  }
}

template ModelLoader loader_of<float>(Graph&, Painter&, const ImageStore&, const SkyModel*);
template ModelLoader loader_of<double>(Graph&, Painter&, const ImageStore&, const SkyModel*);

}  // namespace startile::radio::detail
