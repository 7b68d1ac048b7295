// The surface density is the kappa of a rescaled model, times the unit of that scaling.
#include <startile/tasks/lens/mass.hpp>

namespace startile::lens {

namespace {

/// Returns a sink that multiplies every value by `unit`, and hands the tile on to `sink`.
template <class T>
MapSink<T> scaling(double unit, MapSink<T> sink) {
  return [unit, sink = std::move(sink)](const Box& box, In<T> kappa) {
    const Shape& shape = kappa.shape;
    std::vector<T> density(shape.size());
    T* next = density.data();
    for (Index z = 0; z < shape.nz; ++z) {
      for (Index y = 0; y < shape.ny; ++y) {
        for (Index x = 0; x < shape.nx; ++x) *next++ = static_cast<T>(unit * kappa(x, y, z));
      }
    }
    sink(box, In<T>{density.data(), shape});
  };
}

}  // namespace

template <class T>
MassMapJob<T>::MassMapJob(const Model& model, std::span<const Model> samples, const MassMapRequest& request,
                          MapSink<T> sink) {
  const double unit = mass_unit(model);
  const MapRequest kappa{request.grid, normalised, {Map::kappa}, request.tile, request.tolerance};
  const auto take = [this](const auto& job) {
    add_stages_of(job);
    submit_ = [job](Graph& graph) { job.run(graph); };
  };
  std::vector<Model> rescaled;
  for (const Model& sample : samples) rescaled.push_back(as_mass(sample, unit));
  const MapSink<T> scaled = scaling(unit, std::move(sink));
  samples.empty() ? take(MapsJob<T>(as_mass(model, unit), kappa, scaled))
                  : take(PosteriorMapsJob<T>(rescaled, kappa, scaled));
}

template class MassMapJob<float>;
template class MassMapJob<double>;

}  // namespace startile::lens
