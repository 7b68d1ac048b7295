#include <startile/tasks/lens/detail/arrivals.hpp>
#include <startile/tasks/lens/detail/image_field.hpp>
#include <startile/tasks/lens/detail/mesh.hpp>
#include <startile/tasks/lens/detail/rings.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto images_job_name = "lens_images";
constexpr std::size_t sources_at_once = 1024;  // Each source has hundreds of starts.
constexpr double widest_batch_arcsec = 1200;   // Sources that lie further apart do not share a mesh.

bool is_unlimited(const Field& f) { return f.x_min == 0 && f.x_max == 0 && f.y_min == 0 && f.y_max == 0; }

/// Returns true if an image's point, or some of its ring, lies in the field.
bool touches(const Image& image, const Field& f) {
  const auto [x, y] = image.at;
  const Offset nearest{std::clamp(x, f.x_min, f.x_max), std::clamp(y, f.y_min, f.y_max)};
  const double farthest = std::hypot(std::max(x - f.x_min, f.x_max - x), std::max(y - f.y_min, f.y_max - y));
  return distance(image.at, nearest) <= image.radius_arcsec && image.radius_arcsec <= farthest;
}

/// Returns the field to search for sources or targets.
Field field_for(const LensPlanes& planes, const ImageRequest& request, const auto& sources) {
  if (!is_unlimited(request.field)) {
    check_field(request.field);
    constexpr double margin_arcsec = 2;  // It holds enough of a ring that the field cuts to show what that is.
    return widened(request.field, margin_arcsec);
  }
  Field places = no_field;
  for (const auto& source : sources) places = including(places, source.at);
  return field_of_all_images(planes, places);
}

std::vector<double> redshifts_of(const ImageRequest& request) {
  std::vector<double> redshifts;
  redshifts.reserve(request.sources.size());
  for (const Source& source : request.sources) redshifts.push_back(source.z_source);
  return redshifts;
}

/// Returns true if nearer planes bend the rays that reach this plane.
bool is_behind_another(const LensPlanes& planes, const LensPlane& plane) {
  return planes.is_traced() && &plane != planes.all().data();
}

/// Adds a patch at the centre of each of a plane's small halos in the field.
void add_patches(std::vector<Patch>& patches, const LensPlane& plane, const Field& field) {
  for (const Deflector& halo : plane.halos) {
    if (Patch::is_needed(halo) && Patch(halo).touches(field)) patches.emplace_back(halo);
  }
}

/// A halo right behind another appears as a ring of thousands of solutions. Returns those that lie well apart.
std::vector<Solution> thinned(std::span<const Solution> solutions) {
  std::vector<Solution> kept;
  for (const Solution& next : solutions) {
    const auto is_beside = [&](const Solution& other) {
      return distance(other.at, next.at) < 0.5 && std::min(std::abs(other.lens.mu), std::abs(next.lens.mu)) > 1e4;
    };
    if (std::ranges::none_of(solutions_of(kept, next.target), is_beside)) kept.push_back(next);
  }
  return kept;
}

/// A search for images in one field. Every rank must make the same calls.
struct Search {
  Graph& graph;
  Field field;
  Index tile;
  std::vector<Patch> patches = {};

  /// Returns the distinct solutions on rank 0. `more` has this rank's further starts.
  std::vector<Solution> solutions(Tracer& tracer, std::span<const Target> targets, std::span<const double> redshifts,
                                  const Field& searched, std::span<const Start> more = {}) const {
    std::vector<Start> starts =
        Mesh(tracer.planes(), redshifts, searched, tile).starts(graph, images_job_name, tracer, targets, patches);
    starts.insert(starts.end(), more.begin(), more.end());
    return distinct(joined(graph, solve(tracer, targets, starts)));
  }

  /// The small halos of a later plane are lensed by the planes in front, and each gets a patch wherever it appears.
  void add_lensed_patches(const LensPlanes& planes, const LensPlane& plane) {
    std::vector<const Deflector*> halos;
    std::vector<Target> centres;
    for (const Deflector& halo : plane.halos) {
      if (!Patch::is_needed(halo)) continue;
      halos.push_back(&halo);
      centres.push_back({{halo.x_arcsec, halo.y_arcsec}, plane.nearness});
    }
    if (halos.empty()) return;
    Tracer tracer(graph, planes.in_front_of(plane.z), tile);
    constexpr double margin_arcsec = 3;
    const std::vector<Solution> seen =
        solutions(tracer, centres, std::vector(centres.size(), plane.z), widened(field, margin_arcsec));
    const std::vector<Patch> added = graph.ranks().from_root([&] {
      std::vector<Patch> all;
      for (const Solution& solution : thinned(seen)) {
        const Patch patch(*halos[solution.target], solution.at, Jacobian(solution.lens));
        if (patch.touches(field)) all.push_back(patch);
      }
      return all;
    });
    patches.insert(patches.end(), added.begin(), added.end());
  }
};

/// Orders each source's images by their arrival, and counts the delays from the first.
void count_delays(std::vector<Image>& images) {
  std::ranges::sort(images, {}, [](const Image& image) { return std::pair(image.source, image.delay_days); });
  double first = 0;
  for (std::size_t n = 0; n < images.size(); ++n) {
    if (n == 0 || images[n].source != images[n - 1].source) first = images[n].delay_days;
    images[n].delay_days -= first;
  }
}

std::vector<Image> images_of_batch(Graph& graph, const Model& model, const LensPlanes& planes,
                                   const ImageRequest& request) {
  Tracer tracer(graph, planes, request.tile);
  // Devices round differently, and all must look for the same sources in the same field.
  std::vector<Target> targets = targets_of(tracer, request.sources);
  targets = graph.ranks().from_root([&] { return targets; });
  Search search{graph, graph.ranks().from_root([&] { return field_for(planes, request, targets); }), request.tile};
  for (const LensPlane& plane : planes.all()) {
    is_behind_another(planes, plane) ? search.add_lensed_patches(planes, plane)
                                     : add_patches(search.patches, plane, search.field);
  }

  std::vector<Start> seen;
  for (int s = graph.ranks().rank(); s < std::ssize(targets); s += graph.ranks().size()) {
    if (request.sources[s].is_seen) seen.push_back({request.sources[s].at, s});
  }
  const std::vector<Solution> solutions = search.solutions(tracer, targets, redshifts_of(request), search.field, seen);

  return graph.ranks().from_root([&] {
    const auto [best, rings] = join_arcs(tracer, targets, solutions);
    std::vector<Image> found = arrivals(tracer, model, request.sources, targets, best);
    for (std::size_t n = 0; n < found.size(); ++n) {
      if (const std::optional<Circle>& ring = rings[n])
        found[n] = {found[n].source, ring->centre,        found[n].from,      NAN,
                    ImageKind::ring, found[n].delay_days, ring->radius_arcsec};
    }
    std::erase_if(found,
                  [&](const Image& image) { return !is_unlimited(request.field) && !touches(image, request.field); });
    count_delays(found);
    return found;
  });
}

std::vector<ImageRequest> batches_of(const ImageRequest& request) {
  std::vector<ImageRequest> batches;
  Field places = no_field;
  for (const Source& source : request.sources) {
    places = including(places, source.at);
    const double width = std::max(places.x_max - places.x_min, places.y_max - places.y_min);
    if (batches.empty() || batches.back().sources.size() == sources_at_once ||
        (is_unlimited(request.field) && width > widest_batch_arcsec)) {
      batches.push_back({request.field, {}, request.tile});
      places = including(no_field, source.at);
    }
    batches.back().sources.push_back(source);
  }
  return batches;
}

}  // namespace

std::vector<Image> images(Graph& graph, const Model& model, const ImageRequest& request) {
  const LensPlanes planes = planes_for(model, request.sources);
  std::vector<Image> all;
  for (int first = 0; const ImageRequest& batch : batches_of(request)) {
    for (const Image& image : images_of_batch(graph, model, planes, batch)) all.emplace_back(image).source += first;
    first += narrow(std::ssize(batch.sources));
  }
  return all;
}

// A prediction traces no ray. So it takes a seen image for its source, and gives each halo one patch, at its centre.
ImagesJob::ImagesJob(Model model, ImageRequest request) : model_(std::move(model)), request_(std::move(request)) {
  const LensPlanes planes = planes_for(model_, request_.sources);
  const PlaneTables tables(planes);
  for (const ImageRequest& batch : batches_of(request_)) {
    const Field field = field_for(planes, batch, batch.sources);
    std::vector<Patch> patches;
    for (const LensPlane& plane : planes.all()) {
      const std::size_t known = patches.size();
      add_patches(patches, plane, field);
      if (is_behind_another(planes, plane) && patches.size() > known)
        add_stage(images_job_name, Mesh(planes, std::array{plane.z}, field, batch.tile).cells);
    }
    const Mesh mesh(planes, redshifts_of(batch), field, batch.tile);
    add_stage(images_job_name, mesh.cells);
    add_stage(images_job_name, mesh.work_on(tables, patches));
  }
}

std::vector<Image> ImagesJob::run(Graph& graph) const { return images(graph, model_, request_); }

}  // namespace startile::lens
