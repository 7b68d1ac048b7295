#include <cmath>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/detail/arrivals.hpp>
#include <startile/tasks/lens/posterior.hpp>

namespace startile::lens {

using namespace detail;

namespace {

constexpr auto images_job = "lens_images";
constexpr std::array posterior_start_radii{0.1, 0.3, 1.0, 2.0, 4.0};

bool lenses_any(const Model& model, std::span<const Source> sources) {
  return std::ranges::any_of(sources, [&](const Source& source) { return is_lensed(model, source.z_source); });
}

TilingRequest samples_of(std::span<const Model> samples, std::span<const std::vector<Source>> sources,
                         std::size_t images) {
  if (samples.empty() || sources.size() != samples.size())
    throw InputError("there must be samples, each with its sources");
  std::optional<PlaneTables> tables;
  for (std::size_t s = 0; s < samples.size(); ++s) {
    if (sources[s].size() != sources[0].size()) throw InputError("every sample must have the same number of sources");
    if (!lenses_any(samples[s], sources[s])) continue;
    const LensPlanes planes = planes_for(samples[s], sources[s]);
    if (!tables) tables.emplace(planes);
  }
  const double rays = static_cast<double>(images * (1 + 8 * posterior_start_radii.size())) * rays_per_start;
  return (tables ? *tables : PlaneTables(planes_for(samples[0], sources[0])))
      .request(std::ssize(samples), rays, maps_but_potential);
}

/// Returns each image's solution, or null. The closest pairs are matched first, and no solution serves twice.
std::vector<const Solution*> counterparts(std::span<const Image> images, std::span<const Solution> solutions) {
  std::vector<std::tuple<double, std::size_t, const Solution*>> pairs;
  for (std::size_t n = 0; n < images.size(); ++n) {
    if (images[n].kind == ImageKind::ring) continue;
    for (const Solution& solution : solutions_of(solutions, images[n].source)) {
      // A seen image stays where it is, even if a critical curve passes over it.
      const double apart = distance(solution.at, images[n].at);
      if ((solution.lens.mu < 0) == (images[n].mu < 0) || apart < 1e-6) pairs.emplace_back(apart, n, &solution);
    }
  }
  std::ranges::sort(pairs);
  std::vector<const Solution*> chosen(images.size());
  std::vector<bool> is_taken(solutions.size());
  for (const auto& [apart, image, solution] : pairs) {
    if (chosen[image] != nullptr || is_taken[solution - solutions.data()]) continue;
    chosen[image] = solution;
    is_taken[solution - solutions.data()] = true;
  }
  return chosen;
}

/// x, y, |mu| and the delay of an image in one sample; NaN for what is not found.
using Sighting = std::array<double, 4>;

std::vector<Sighting> follow(Graph& graph, const Model& sample, std::span<const Source> sources,
                             std::span<const Image> images) {
  if (!lenses_any(sample, sources)) return std::vector(images.size(), Sighting{NAN, NAN, NAN, NAN});
  Tracer tracer(graph, planes_for(sample, sources), 0);
  const std::vector<Target> targets = targets_of(tracer, sources);
  std::vector<Start> starts;
  for (const Image& image : images) {
    if (is_lensed(sample, sources[image.source].z_source))
      add_starts(starts, image.source, image.at, posterior_start_radii);
  }
  const std::vector<Solution> solutions = solve(tracer, targets, starts);
  const std::vector<Image> found = arrivals(tracer, sample, sources, targets, solutions);

  std::vector<Sighting> sightings;
  double first = NAN;
  for (const Solution* solution : counterparts(images, solutions)) {
    const std::size_t n = sightings.size();
    const Image image = solution != nullptr ? found[solution - solutions.data()]
                                            : Image{.at = {NAN, NAN}, .from = {}, .mu = NAN, .delay_days = NAN};
    if (n == 0 || images[n].source != images[n - 1].source) first = image.delay_days;
    sightings.push_back({image.at.x_arcsec, image.at.y_arcsec, std::abs(image.mu), image.delay_days - first});
  }
  return sightings;
}

}  // namespace

std::vector<ImageSpread> posterior_images(Graph& graph, std::span<const Model> samples,
                                          std::span<const std::vector<Source>> sources, std::span<const Image> images) {
  const TilingRequest request = samples_of(samples, sources, images.size());
  if (std::ranges::any_of(
          images, [&](const Image& image) { return image.source < 0 || image.source >= std::ssize(sources[0]); }))
    throw InputError("an image names a source that is not in the list");
  const Portion own = own_portion(graph, images_job, request);
  std::vector<Sighting> seen;
  for (Index s = own.begin; s < own.end; ++s)
    std::ranges::copy(follow(graph, samples[s], sources[s], images), std::back_inserter(seen));
  seen = joined(graph, seen);

  std::vector<ImageSpread> spreads;
  for (std::size_t n = 0; n < images.size() && graph.ranks().is_root(); ++n) {
    std::array<std::vector<double>, std::tuple_size_v<Sighting>> values;
    for (std::size_t at = n; at < seen.size(); at += images.size()) {
      for (std::size_t v = 0; v < values.size(); ++v) {
        if (!std::isnan(seen[at][v])) values[v].push_back(seen[at][v]);
      }
    }
    spreads.push_back({std::ssize(values[0]), spread_of(values[0]), spread_of(values[1]), spread_of(values[2]),
                       spread_of(values[3])});
  }
  return spreads;
}

PosteriorImagesJob::PosteriorImagesJob(Model best, ImageRequest request, std::span<const Model> samples,
                                       std::span<const std::vector<Source>> sources)
    : search_(std::move(best), std::move(request)), samples_(samples), sources_(sources) {
  constexpr std::size_t images_per_source = 4;
  add_stages_of(search_);
  add_stage(images_job, samples_of(samples, sources, sources.empty() ? 0 : images_per_source * sources[0].size()));
}

PosteriorImages PosteriorImagesJob::run(Graph& graph) const {
  PosteriorImages result{search_.run(graph), {}};
  result.spreads = posterior_images(graph, samples_, sources_, result.images);
  return result;
}

}  // namespace startile::lens
