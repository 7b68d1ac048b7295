#include <startile/codelets/lens/posterior.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/far_tables.hpp>
#include <startile/tasks/lens/posterior.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto posterior_job_name = "lens_posterior";

std::vector<LensPlanes> lists_of(std::span<const Model> samples, double z_source) {
  if (samples.empty()) throw InputError("there is no sample");
  std::vector<LensPlanes> lists;
  lists.reserve(samples.size());
  for (const Model& sample : samples) lists.emplace_back(sample, z_source);
  return lists;
}

}  // namespace

template <class T>
struct PosteriorMapsJob<T>::Plan {
  FarTables tables;
  Index planes = 0;
  TilingRequest pixels;

  Plan(std::span<const Model> samples, const MapRequest& request)
      : tables(lists_of(samples, request.z_source), request.grid, checked_maps(request),
               request.tolerance > 0 ? effective_tolerance<T>(request.tolerance) : 0, true) {
    for (const Map map : request.maps) planes += std::ssize(summaries_of(map));
    pixels = FarTables::in_leaves(pixels_of(request.grid, load_of<EvaluatePosterior<T>>(args(tables.whole())),
                                            planes * Index{sizeof(T)}, map_writer, request.tile));
  }

  [[nodiscard]] Sampling args(const Box& box, Index cpu_values = 0) const {
    return {tables.tile(box), tables.crowding(box), narrow(tables.size()), cpu_values, tables.tracing()};
  }
};

std::vector<std::string> summaries_of(Map map) {
  if (map == Map::mu) return {"p16", "p50", "p84"};
  return {"mean", "std"};
}

template <class T>
PosteriorMapsJob<T>::PosteriorMapsJob(std::span<const Model> samples, const MapRequest& request, MapSink<T> sink)
    : plan_(std::make_shared<const Plan>(samples, request)), sink_(std::move(sink)) {
  add_stage(posterior_job_name, plan_->pixels);
}

template <class T>
void PosteriorMapsJob<T>::run(Graph& graph) const {
  const Plan& plan = *plan_;
  const Tiling tiling = graph.tiling(posterior_job_name, plan.pixels);

  // The cores share an eighth of the memory, and an accelerator takes a quarter. Each works in pieces that fit.
  const Rank& rank = graph.own_rank();
  const Index per_pixel = plan.args({}).values_per_pixel();
  const Index values = rank.memory_bytes / Index{sizeof(double)};
  const Index cpu_values = std::min(values / 8 / rank.groups[0].count, per_pixel * FAR_BLOCK * FAR_LEAF);
  Index largest = 0;
  tiling.for_each(graph.ranks().rank(), [&](const Box& box) { largest = std::max(largest, box.size()); });
  const Index device_values = std::min({values / 4, per_pixel * largest, Index{1} << 27});
  const Tile<double> work = graph.device_scratch<double>({std::max(device_values, per_pixel)});

  FarTables::InGraph tables(graph, plan.tables);
  const auto evaluate = [&](const Box& box, const Tile<T>& tile) {
    const Sampling args = plan.args(box, cpu_values);
    graph.submit<EvaluatePosterior<T>>(args, tables.planes, tables.halos, tables.basis, tables.nodes_for(args.tile),
                                       work, tile);
  };
  stream_maps<T>(graph, tiling, plan.planes, evaluate, sink_);
}

template class PosteriorMapsJob<float>;
template class PosteriorMapsJob<double>;

}  // namespace startile::lens
