// Coregistration in the Python package.
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/set.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <startile/apps/sar/formats/stack/dem.hpp>
#include <startile/apps/sar/formats/stack/folder.hpp>
#include <startile/apps/sar/formats/utc.hpp>
#include <startile/apps/sar/python.hpp>
#include <startile/runtime/detail/system/json_text.hpp>

namespace startile::python {

namespace {

using Paths = std::vector<std::filesystem::path>;
/// The first line and sample, and the numbers of lines and samples.
using WindowValues = std::array<Index, 4>;
/// One row for each coordinate.
using Coordinates = nb::ndarray<double, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

Box window_box(const WindowValues& window) { return {window[1], window[0], window[3], window[2]}; }

/// One date's products.
class StoredScene {
 public:
  StoredScene(const Paths& products, const std::filesystem::path& orbits, const std::set<int>& swaths,
              const std::string& frequency, const std::string& polarisation)
      : inputs_{{frequency, polarisation}}, scenes_(formats::read_scenes(products, {orbits, swaths}, inputs_)) {
    if (scenes_.size() > 1)
      throw InputError(own().name + " and " + scenes_[1].acquisition.name + " are not slices of one date");
    inputs_.check_choice_was_used();
    stack_ = sar::stack_grid(own());
  }

  /// Returns the date, the first line's time, the lines, the samples and the number of bursts.
  [[nodiscard]] nb::tuple layout() const {
    return nb::make_tuple(scenes_[0].date, formats::iso_time({own().day, stack_.grid.first_time_s}), stack_.shape.ny,
                          stack_.shape.nx, own().bursts.size());
  }

  /// Replaces rows of lines, samples and heights by longitudes and latitudes.
  void to_ground(Index burst, const Coordinates& values) const {
    const sar::RadarGrid& grid = grid_of(burst);
    const WithoutGil unlocked;
    for (std::size_t n = 0; n < values.shape(1); ++n) {
      const auto point = sar::rdr2geo(own().orbit, grid, {values(0, n), values(1, n)}, values(2, n));
      const sar::Geodetic place = point ? sar::geodetic(*point) : sar::Geodetic{NAN, NAN};
      values(0, n) = place.lon_deg;
      values(1, n) = place.lat_deg;
    }
  }

  /// Replaces rows of longitudes, latitudes and heights by lines and samples.
  void to_radar(Index burst, const Coordinates& values) const {
    const sar::RadarGrid& grid = grid_of(burst);
    const WithoutGil unlocked;
    for (std::size_t n = 0; n < values.shape(1); ++n) {
      const sar::RadarPlace place =
          sar::geo2rdr(own().orbit, grid, sar::earth_fixed({values(0, n), values(1, n), values(2, n)}))
              .value_or(sar::RadarPlace{NAN, NAN});
      values(0, n) = place.line;
      values(1, n) = place.sample;
    }
  }

  /// Fills the five rows of `out` with the geometry of a window, in the order of `GeometrySinks`.
  void solve_ground(Job& job, const std::filesystem::path& dem, const std::filesystem::path& geoid,
                    const WindowValues& window, const Coordinates& out) const {
    formats::SarInputFiles inputs;
    const Box box = window_box(window);
    const auto plane = [&](Index n) { return sar::Sink<double>{{out.data() + n * box.size(), {box.nx, box.ny}}}; };
    const sar::CoregisterJob geometry({own(), {}, formats::open_dem(dem, geoid, inputs), false, box},
                                      {.geometry = {plane(0), plane(1), plane(2), plane(3), plane(4), NAN}});
    run(job, [&](Graph& graph) {
      const std::shared_ptr<void> caches = inputs.reserve_caches(graph);
      geometry.run(graph);
    });
  }

 private:
  [[nodiscard]] const sar::Acquisition& own() const { return scenes_[0].acquisition; }
  /// Bursts count from 1, and 0 stands for the merged grid.
  [[nodiscard]] const sar::RadarGrid& grid_of(Index burst) const {
    return burst == 0 ? stack_.grid : own().bursts.at(burst - 1).grid;
  }

  formats::SarInputFiles inputs_;
  std::vector<formats::Scene> scenes_;
  sar::StackGrid stack_;
};

/// Returns coregister.json and the warnings as a JSON list, or nothing on other ranks than rank 0.
std::optional<std::string> coregister_files(Job& job, const Paths& products, const nb::dict& given) {
  const auto path = [&](const char* key) { return nb::cast<std::filesystem::path>(given[key]); };
  const auto window = nb::cast<std::optional<WindowValues>>(given["window"]);
  const formats::StackSettings settings{
      .products = products,
      .dem = path("dem"),
      .folder = path("output"),
      .geoid = path("geoid"),
      .choice = {path("orbits"), nb::cast<std::set<int>>(given["swaths"])},
      .refines = nb::cast<bool>(given["refine"]),
      .with_geometry = nb::cast<bool>(given["geometry"]),
      .with_offsets = nb::cast<bool>(given["offsets"]),
      .window = [=](const Shape&) { return window ? std::optional(window_box(*window)) : std::nullopt; }};
  const formats::RasterChoice choice{nb::cast<std::string>(given["frequency"]), nb::cast<std::string>(given["pol"])};
  std::optional<std::string> answer;
  run(job, [&](Graph& graph) {
    const Ranks& ranks = graph.ranks();
    formats::SarInputFiles inputs{choice};
    std::optional<formats::StackFolder> folder;
    ranks.together([&] {
      folder.emplace(settings, inputs);
      inputs.check_choice_was_used();
    });
    Outputs outputs(ranks, inputs.data);
    folder->open(outputs, ranks);
    std::optional<sar::CoregisterJob> stack;
    ranks.together([&] { stack = folder->job(); });
    const std::shared_ptr<void> caches = inputs.reserve_caches(graph);
    sar::StackResult result;
    graph.run([&] { result = stack->run(graph); });
    outputs.synchronize();
    ranks.together([&] {
      if (!ranks.is_root()) return;
      const std::vector<std::string> warnings = folder->write(result);
      answer = startile::detail::json_text(nlohmann::ordered_json::array({folder->summary(), warnings}));
    });
    outputs.commit();
  });
  return answer;
}

}  // namespace

void bind_sar_stacks(nb::module_& module) {
  module.def("coregister", coregister_files);
  nb::class_<StoredScene>(module, "SarScene")
      .def(nb::init<const Paths&, const std::filesystem::path&, const std::set<int>&, const std::string&,
                    const std::string&>())
      .def("layout", &StoredScene::layout)
      .def("to_ground", &StoredScene::to_ground, nb::arg(), nb::arg().noconvert())
      .def("to_radar", &StoredScene::to_radar, nb::arg(), nb::arg().noconvert())
      .def("solve_ground", &StoredScene::solve_ground, nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().noconvert());
}

}  // namespace startile::python
