#include <startile/tasks/lens/detail/arrivals.hpp>
#include <startile/tasks/lens/detail/mesh.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto job_name = "lens_images";
constexpr int sources_at_once = 1024;  // Each has hundreds of starts.

Mesh mesh_for(const Planes& planes, const ImageRequest& request) {
  std::vector<double> redshifts;
  redshifts.reserve(request.sources.size());
  for (const Source& source : request.sources) redshifts.push_back(source.z_source);
  return {planes, redshifts, request.field, request.tile};
}

bool is_outside(const Offset& at, const Field& field) {
  return at.x_arcsec < field.x_min || at.x_arcsec > field.x_max || at.y_arcsec < field.y_min ||
         at.y_arcsec > field.y_max;
}

std::vector<Image> images_of_batch(Graph& graph, const Model& model, const Planes& planes,
                                   const ImageRequest& request) {
  Tracer tracer(graph, planes, request.tile);
  const Mesh mesh = mesh_for(tracer.planes(), request);
  // Devices round differently, and all must look for the same sources.
  std::vector<Target> targets = targets_of(tracer, request.sources);
  targets = graph.ranks().from_root([&] { return targets; });

  std::vector<Start> starts = mesh.starts(graph, job_name, tracer, targets);
  for (int s = graph.ranks().rank(); s < std::ssize(targets); s += graph.ranks().size()) {
    if (request.sources[s].is_seen) starts.push_back({request.sources[s].at, s});
  }
  std::vector<Solution> solutions = distinct(joined(graph, solve(tracer, targets, starts)));
  std::erase_if(solutions, [&](const Solution& solution) { return is_outside(solution.at, request.field); });

  return graph.ranks().from_root([&] {
    std::vector<Image> found = arrivals(tracer, model, request.sources, targets, solutions);
    std::ranges::sort(found, {}, [](const Image& image) { return std::pair(image.source, image.delay_days); });
    double first = 0;
    for (std::size_t n = 0; n < found.size(); ++n) {
      if (n == 0 || found[n].source != found[n - 1].source) first = found[n].delay_days;
      found[n].delay_days -= first;
    }
    return found;
  });
}

std::vector<ImageRequest> batches_of(const ImageRequest& request) {
  std::vector<ImageRequest> batches;
  for (const Source& source : request.sources) {
    if (batches.empty() || batches.back().sources.size() == sources_at_once)
      batches.push_back({request.field, {}, request.tile});
    batches.back().sources.push_back(source);
  }
  return batches;
}

}  // namespace

std::vector<Image> images(Graph& graph, const Model& model, const ImageRequest& request) {
  const Planes planes = planes_for(model, request.sources);
  std::vector<Image> all;
  for (int first = 0; const ImageRequest& batch : batches_of(request)) {
    for (const Image& image : images_of_batch(graph, model, planes, batch)) all.emplace_back(image).source += first;
    first += sources_at_once;
  }
  return all;
}

Prospect images_prospect(const Model& model, const ImageRequest& request) {
  const Planes planes = planes_for(model, request.sources);
  Prospect prospect;
  for (const ImageRequest& batch : batches_of(request)) {
    const Mesh mesh = mesh_for(planes, batch);
    prospect.add({{{job_name, mesh.cells}, {job_name, mesh.patches}}});
  }
  return prospect;
}

}  // namespace startile::lens
