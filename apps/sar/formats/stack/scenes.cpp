#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/formats/paths.hpp>
#include <startile/apps/sar/formats/stack/scenes.hpp>
#include <startile/apps/sar/formats/stack/sentinel.hpp>
#include <startile/runtime/output.hpp>

namespace startile::formats {

namespace fs = std::filesystem;

namespace {

Utc start_of(const sar::Acquisition& acquisition) {
  return {acquisition.day, std::ranges::min(acquisition.bursts, {}, [](const sar::Burst& one) {
                             return one.grid.first_time_s;
                           }).grid.first_time_s};
}

std::string extent_of(const sar::Acquisition& acquisition) {
  return fmt::format("{} from {}", acquisition.bursts.size(), iso_time(start_of(acquisition)).substr(0, 22));
}

/// The slices of one Sentinel-1 acquisition.
struct DataTake {
  std::string name;
  std::string identity;
  std::set<std::string> products = {};
  std::vector<SentinelSwath> swaths = {};
};

sar::Burst burst_of(const SentinelSwath& swath, Index n, Index day, const sar::Orbit& orbit) {
  const SentinelSwath::Burst& listed = swath.bursts[n];
  sar::Burst burst{swath.pixels, swath.grid, listed.valid, swath.number};
  burst.grid.first_time_s = listed.start.since(day);
  burst.image.lines = swath.burst_shape.ny;
  burst.image.read = [read = swath.pixels.read, first = n * swath.burst_shape.ny](const Box& box, void* to) {
    read({box.x, box.y + first, box.nx, box.ny}, to);
  };
  const double speed =
      sar::length(orbit.at(burst.grid.time_of(static_cast<double>(burst.image.lines - 1) / 2)).velocity);
  burst.phases = tops_phases({swath.burst_shape, swath.grid.range, swath.grid.line_spacing_s, speed,
                              swath.steering_rad_s, listed.centroid_hz, listed.fm_rate_hz_s});
  return burst;
}

Scene scene_of(DataTake take, const SceneChoice& choice, SarInputFiles& inputs) {
  for (const int number : choice.swaths) {
    if (std::ranges::count(take.swaths, number, &SentinelSwath::number) == 0)
      Place{take.name}.refuse(
          fmt::format("it has no bursts in IW{}: choose the swaths with {}", number, parameter("swaths")));
  }
  std::erase_if(take.swaths, [&](const SentinelSwath& swath) { return !choice.swaths.contains(swath.number); });
  // The earlier slice gives a burst that is in two.
  std::ranges::stable_sort(take.swaths, {}, [](const SentinelSwath& swath) { return swath.bursts[0].start.since(0); });
  const Index day = take.swaths[0].bursts[0].start.day;
  std::string source;
  sar::Acquisition acquisition{
      take.name, day, sentinel_orbit(choice, take.swaths, take.name, day, source, inputs), {}, true};
  for (const SentinelSwath& swath : take.swaths) {
    for (Index n = 0; n < std::ssize(swath.bursts); ++n) {
      const auto is_same = [&](const sar::Burst& other) {
        const double seconds = std::abs(other.grid.first_time_s - swath.bursts[n].start.since(day));
        return other.swath == swath.number && seconds < 10 * swath.grid.line_spacing_s;
      };
      if (swath.bursts[n].valid.size() > 0 && std::ranges::none_of(acquisition.bursts, is_same))
        acquisition.bursts.push_back(burst_of(swath, n, day, acquisition.orbit));
    }
  }
  if (acquisition.bursts.empty()) Place{take.name}.refuse("none of its bursts has a valid sample");
  return {acquisition, compact_date(start_of(acquisition)), extent_of(acquisition), take.identity, take.products,
          source};
}

std::vector<Scene> sentinel_scenes(const std::vector<fs::path>& products, SceneChoice choice, SarInputFiles& inputs) {
  std::vector<DataTake> takes;
  for (const fs::path& path : products) {
    for (SentinelSwath& swath : read_safe(path, choice.swaths, inputs)) {
      const std::string identity = fmt::format("{} data take {}", swath.mission, swath.data_take);
      auto take = std::ranges::find(takes, identity, &DataTake::identity);
      if (take == takes.end()) take = takes.insert(take, {path, identity});
      take->products.insert(own_name(path.filename() == "manifest.safe" ? folder_above(path) : path));
      take->swaths.push_back(std::move(swath));
    }
  }
  if (choice.swaths.empty()) {
    for (const SentinelSwath& swath : takes[0].swaths) choice.swaths.insert(swath.number);
  }
  std::vector<Scene> scenes;
  scenes.reserve(takes.size());
  for (DataTake& take : takes) scenes.push_back(scene_of(std::move(take), choice, inputs));
  return scenes;
}

std::vector<Scene> rslc_scenes(const std::vector<fs::path>& products, const SceneChoice& choice,
                               SarInputFiles& inputs) {
  if (!choice.orbits.empty() || !choice.swaths.empty()) {
    throw InputError(parameter(choice.orbits.empty() ? "swaths" : "orbits") +
                     " cannot act, since no input is a Sentinel-1 product: leave it out");
  }
  std::vector<Scene> scenes;
  for (const fs::path& path : products) {
    const sar::Acquisition acquisition = read_rslc_acquisition(path, inputs);
    const Utc start = start_of(acquisition);
    const std::string identity =
        fmt::format("{} at a wavelength of {:.6f} m", iso_time(start), acquisition.bursts[0].grid.range.wavelength_m);
    const auto same = std::ranges::find(scenes, identity, &Scene::identity);
    if (same != scenes.end())
      throw InputError(
          fmt::format("{} and {} are the same acquisition: leave one out", same->acquisition.name, path.string()));
    scenes.push_back({acquisition, compact_date(start), extent_of(acquisition), identity, {own_name(path)}, "product"});
  }
  return scenes;
}

}  // namespace

std::vector<Scene> read_scenes(const std::vector<fs::path>& products, SceneChoice choice, SarInputFiles& inputs) {
  std::vector<fs::path> distinct;
  std::set<fs::path> seen;
  const bool is_sentinel = is_safe(products.at(0));
  for (const fs::path& path : products) {
    if (seen.insert(detail::resolved(path)).second) distinct.push_back(path);
    if (!is_safe(path) && !is_hdf5(path))
      Place{path}.refuse("it is neither a NISAR RSLC, nor a Sentinel-1 product as a .SAFE folder or a zip");
    if (is_safe(path) != is_sentinel)
      throw InputError(fmt::format("{} and {} are products of different kinds", products[0].string(), path.string()));
  }
  std::vector<Scene> scenes =
      is_sentinel ? sentinel_scenes(distinct, std::move(choice), inputs) : rslc_scenes(distinct, choice, inputs);
  std::ranges::stable_sort(scenes.begin() + 1, scenes.end(), {},
                           [](const Scene& scene) { return start_of(scene.acquisition).since(0); });
  return scenes;
}

}  // namespace startile::formats
