#include <fmt/format.h>

#include <cmath>
#include <startile/apps/lens/domain.hpp>
#include <startile/apps/lens/formats/maps.hpp>
#include <startile/apps/lens/mock_cluster.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/lens/fit.hpp>

namespace startile::calibration {

namespace fs = std::filesystem;

namespace {

lens::Model cluster_of(Index count, Random& random, int planes = 1) {
  lens::Model model;
  const unsigned nfw_every = one_in(random, 3) ? 4 : 1000;
  std::uniform_real_distribution place(-80.0, 80.0);
  for (Index n = 0; n < count; ++n) {
    const bool is_nfw = one_in(random, nfw_every);
    model.halos.push_back({is_nfw ? lens::Profile::nfw : lens::Profile::dpie,
                           0.4 + 0.5 * static_cast<double>(n % planes), place(random), place(random),
                           between(random, 0.02, is_nfw ? 0.2 : 0.6), place(random), 150, is_nfw ? 20 : 0.05, 8});
  }
  return model;
}

lens::Grid grid_of(Index nx, Index ny, Random& random) {
  const double step = between(random, 0.02, 0.25);
  const double x = step * static_cast<double>(nx) / 2;
  const double y = step * static_cast<double>(ny) / 2;
  return {{-x, x, -y, y}, nx, ny};
}

/// The size is in pairs.
template <class T>
Exercise lens_maps(const NoiseArrays& noise, const std::vector<lens::Map>& maps) {
  const auto most_pixels = static_cast<double>(noise.bytes) / static_cast<double>(maps.size() * sizeof(T));
  return {1e6, 2e10, [&noise, maps, most_pixels](Graph& graph, double size, Random& random) {
            const double halos = std::max(between(random, 4, 500), size / most_pixels);
            const double pixels = std::min(size / halos, most_pixels);
            const Index nx = whole(std::sqrt(pixels * between(random, 0.5, 2)), 2);
            const Index ny = std::max<Index>(2, static_cast<Index>(pixels) / nx);
            lens::maps<T>(graph, cluster_of(whole(halos), random),
                          {{{-100, 100, -100, 100}, nx, ny}, lens::normalised, maps},
                          result_in<T>(noise, {nx, ny, std::ssize(maps)}));
          }};
}

/// The size is in pixels.
Exercise far_maps(const NoiseArrays& noise, const std::vector<lens::Map>& maps) {
  const auto most_pixels = static_cast<double>(noise.bytes) / static_cast<double>(maps.size() * sizeof(double));
  return {1e5, most_pixels, [&noise, maps](Graph& graph, double size, Random& random) {
            const Index nx = whole(std::sqrt(size * between(random, 0.5, 2)), 2);
            const Index ny = std::max<Index>(2, static_cast<Index>(size) / nx);
            lens::maps<double>(graph, cluster_of(whole(between(random, 20, 1000)), random),
                               {grid_of(nx, ny, random), lens::normalised, maps, 0, between(random, 1e-7, 1e-2)},
                               result_in<double>(noise, {nx, ny, std::ssize(maps)}));
          }};
}

/// Maps through two or three planes. The size is in pairs.
Exercise traced_maps(const NoiseArrays& noise, const std::vector<lens::Map>& maps, bool is_far) {
  const auto most_pixels = static_cast<double>(noise.bytes) / static_cast<double>(maps.size() * sizeof(double));
  return {1e6, 2e10, [=, &noise](Graph& graph, double size, Random& random) {
            const double halos = std::max(between(random, is_far ? 50 : 4, 500), size / most_pixels);
            const auto side = std::max<Index>(2, static_cast<Index>(std::sqrt(std::min(size / halos, most_pixels))));
            lens::maps<double>(
                graph, cluster_of(whole(halos), random, one_in(random, 3) ? 3 : 2),
                {grid_of(side, side, random), lens::normalised, maps, 0, is_far ? between(random, 1e-7, 1e-2) : 0},
                result_in<double>(noise, {side, side, std::ssize(maps)}));
          }};
}

/// Any other sink would teach the model of writing a wrong time.
void write_posterior(Graph& graph, std::span<const lens::Model> samples, const lens::MapRequest& request) {
  std::optional<ScratchFolder> folder;
  Outputs outputs;
  std::optional<formats::LensMapFiles<double>> files;
  try {
    files.emplace(outputs, folder.emplace(folder_for_files()).path() / "maps", samples[0], "",
                  formats::MapSet{request, std::ssize(samples)});
  } catch (const Error&) {
    return;  // The jobs on files will say why.
  }
  graph.run([&] {
    lens::posterior_maps<double>(graph, samples, request,
                                 [&set = *files](const Box& box, In<double> planes) { set.write(box, planes); });
  });
}

/// The size is in pixels times samples.
Exercise posterior_maps(const NoiseArrays& noise, bool is_far, int planes) {
  const double most_pixels = static_cast<double>(noise.bytes) / 72;
  return {1e5, 50 * most_pixels, [=](Graph& graph, double size, Random& random) {
            const std::vector samples(whole(std::max(between(random, 4, 30), size / most_pixels)),
                                      cluster_of(whole(between(random, 10, is_far ? 500 : 50)), random, planes));
            const Index side = whole(std::sqrt(size / static_cast<double>(samples.size())), 2);
            lens::MapRequest request{
                grid_of(side, side, random), lens::normalised, {lens::Map::alpha_x, lens::Map::alpha_y}};
            if (one_in(random, 2)) request.maps.insert(request.maps.end(), {lens::Map::kappa, lens::Map::mu});
            request.tolerance = is_far ? between(random, 1e-7, 1e-2) : 0;
            write_posterior(graph, samples, request);
          }};
}

/// Newton's method traces rays without the potential. The size is in images.
Exercise lens_rays(const NoiseArrays& noise) {
  return {10, 1e4, [&noise](Graph& graph, double size, Random& random) {
            lens::CheckRequest request;
            for (Index n = 0; n < whole(size); ++n)
              request.systems.push_back({{{90 * noise.doubles[2 * n], 90 * noise.doubles[2 * n + 1]}}, 2});
            lens::check(graph, cluster_of(whole(between(random, 30, 500)), random), request);
          }};
}

/// The search for images traces rings about small halos, with the far halos interpolated. The size is in halos.
Exercise lens_rings(const NoiseArrays& noise) {
  return {20, 1000, [&noise](Graph& graph, double size, Random& random) {
            lens::ImageRequest request{{-80, 80, -80, 80}, {}};
            for (Index n = 0; n < 20; ++n)
              request.sources.push_back({{70 * noise.doubles[2 * n], 70 * noise.doubles[2 * n + 1]}, 2});
            lens::images(graph, cluster_of(whole(size), random), request);
          }};
}

Exercise lens_points(const NoiseArrays& noise) {
  return {1e6, 1e9, [&noise](Graph& graph, double size, Random& random) {
            const double halos = std::max(between(random, 10, 500), size / 2e5);
            std::vector<lens::Point> points(whole(size / halos));
            for (Index n = 0; n < std::ssize(points); ++n)
              points[n] = {90 * noise.doubles[2 * n], 90 * noise.doubles[2 * n + 1]};
            lens::points(graph, cluster_of(whole(halos), random), points);
          }};
}

/// Returns one of a few mock fits, each of which is made when it is first needed.
const bench::MockFit& some_mock(std::map<int, bench::MockFit>& made, Random& random) {
  const int kind = static_cast<int>(random() % 4);
  if (!made.contains(kind))
    made[kind] = bench::mock_fit(kind < 2 ? 12 : 60, kind % 2 == 0 ? 6 : 16, kind == 1 ? 7 : -1);
  return made[kind];
}

/// The size is in models. A fit with no time makes one round of its chains.
Exercise lens_fits(bool only_scores) {
  return {4, only_scores ? 1e4 : 256,
          [only_scores, made = std::map<int, bench::MockFit>()](Graph& graph, double size, Random& random) mutable {
            const auto& [problem, truth] = some_mock(made, random);
            const Index models = whole(size, 4);
            if (only_scores) {
              lens::LikelihoodJob(problem, {truth.data(), {std::ssize(truth), models}, 0},
                                  {.with_gradient = one_in(random, 2)})
                  .run(graph);
            } else {
              lens::fit(graph, problem, {.seed = random(), .starts = models, .chains = models, .max_seconds = 0});
            }
          }};
}

}  // namespace

std::vector<Exercise> lens_exercises(const NoiseArrays& noise) {
  using lens::Map;
  std::vector<Exercise> all{lens_points(noise), lens_rays(noise), lens_rings(noise), lens_fits(true), lens_fits(false)};
  for (const bool is_far : {false, true}) {
    all.insert(all.end(), {posterior_maps(noise, is_far, 1), posterior_maps(noise, is_far, 2),
                           traced_maps(noise, {Map::alpha_x, Map::alpha_y}, is_far),
                           traced_maps(noise, {Map::alpha_x, Map::alpha_y, Map::kappa, Map::mu}, is_far)});
  }
  for (unsigned wanted = 1; wanted < 8; ++wanted) {
    std::vector<Map> maps;
    if ((wanted & 1U) != 0) maps.insert(maps.end(), {Map::alpha_x, Map::alpha_y});
    if ((wanted & 2U) != 0) maps.insert(maps.end(), {Map::kappa, Map::gamma1, Map::gamma2, Map::mu});
    if ((wanted & 4U) != 0) maps.push_back(Map::potential);
    all.insert(all.end(), {lens_maps<double>(noise, maps), lens_maps<float>(noise, maps), far_maps(noise, maps)});
  }
  return all;
}

std::vector<FileJob> lens_file_jobs(const NoiseArrays& noise, const fs::path& folder) {
  std::string text = "field\n dmax 100\n end\n";
  for (Index n = 0; n < 100; ++n) {
    text += fmt::format(
        "potential {}\n profile 81\n z_lens 0.4\n x_centre {}\n y_centre {}\n ellipticity 0.3\n angle_pos {}\n"
        " core_radius 0.05\n cut_radius 8\n v_disp 150\n end\n",
        n, 90 * noise.doubles[2 * n], 90 * noise.doubles[2 * n + 1], n);
  }
  const std::string model = write_file(folder / "cluster.par", text + "finish\n");
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(noise.bytes) / 24));
  return {[=](double share) {
    return Words{
        "lens", "maps", model, "-o", folder / "maps", "--zs", "2", "--size", part_of(side, std::sqrt(share), 2)};
  }};
}

}  // namespace startile::calibration
