// The metadata of NISAR's RSLC product.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/sar/formats/products.hpp>
#include <startile/apps/sar/formats/readers.hpp>
#include <startile/apps/sar/formats/utc.hpp>
#include <startile/runtime/detail/system/units.hpp>

namespace startile::formats {

namespace {

using startile::detail::speed_of_light;

struct Rslc {
  Place place;
  std::shared_ptr<Hdf5File> file;
  std::string root;
  std::string frequency;

  Rslc(const std::filesystem::path& path, const RasterChoice& choice) : place{path}, file(open_hdf5(path)) {
    const std::string name = "frequency" + (choice.frequency.empty() ? "A" : choice.frequency);
    frequency = name + '/';
    for (const char* group : rslc_roots) {
      root = group;
      if (file->has(root + "swaths/" + name)) return;
    }
    place.refuse(fmt::format("it is not an RSLC with swaths/{} under /science/{{LSAR,SSAR}}/{{RSLC,SLC}}", name));
  }

  [[nodiscard]] std::string swath() const { return root + "swaths/" + frequency; }
  [[nodiscard]] double positive(const std::string& path) const {
    const double value = file->numbers(path, 1)[0];
    if (!std::isnormal(value) || value < 0) place.refuse(fmt::format("{} is {}, and must be above 0", path, value));
    return value;
  }

  /// Returns the time from which an axis counts, if its `units` say.
  [[nodiscard]] std::optional<Utc> epoch_of(const std::string& path) const {
    constexpr std::string_view since = "seconds since ";
    const std::string units = file->text(path, "units");
    if (!lower_case(units).starts_with(since)) return std::nullopt;
    return to_utc(units.substr(since.size()), "the epoch in the `units` of " + path, place);
  }
  [[nodiscard]] Utc required_epoch(const std::string& path) const {
    const std::optional<Utc> epoch = epoch_of(path);
    if (!epoch) place.refuse(path + " has no `units` such as `seconds since 2018-10-09 22:42:03`");
    return *epoch;
  }
  [[nodiscard]] std::string line_times() const { return root + "swaths/zeroDopplerTime"; }

  void record_in(SarInputFiles& inputs) const {
    const Hdf5Usage usage = file->usage();
    inputs.data.emplace_back(place.file);
    inputs.data.insert(inputs.data.end(), usage.other_files.begin(), usage.other_files.end());
    inputs.digests.push_back({place.file, usage.hash});
    inputs.uses_frequency = true;
  }
};

/// An even axis of a table, in the image's pixels.
struct TableAxis {
  Index count;
  double first;
  double step;
};

sar::DopplerTable doppler_table(const Rslc& rslc, double t0, double dt, const sar::RangeGeometry& geometry) {
  const std::string above = rslc.root + "metadata/processingInformation/parameters/";
  const std::string beside = above + rslc.frequency;
  const auto path_of = [&](const std::string& name) { return (rslc.file->has(beside + name) ? beside : above) + name; };
  const auto axis = [&](const std::string& name, double origin, double pixel) {
    const std::string path = path_of(name);
    const std::vector<double> at = rslc.file->numbers(path, sar::max_doppler_values);
    const double step = at.size() > 1 ? (at.back() - at[0]) / static_cast<double>(at.size() - 1) : pixel;
    for (std::size_t n = 0; n < at.size(); ++n) {
      if (!(std::abs(at[0] + static_cast<double>(n) * step - at[n]) < 1e-3 * std::abs(step)))
        rslc.place.refuse(path + " is not evenly spaced");
    }
    return TableAxis{std::ssize(at), (at[0] - origin) / pixel, step / pixel};
  };
  const std::string path = beside + "dopplerCentroid";
  std::vector<double> values = rslc.file->numbers(path, sar::max_doppler_values);
  const std::optional<Utc> of_lines = rslc.epoch_of(rslc.line_times());
  if (const std::optional<Utc> of_table = rslc.epoch_of(path_of("zeroDopplerTime")); of_lines && of_table)
    t0 += of_lines->since(of_table->day) - of_table->seconds;
  const TableAxis down = axis("zeroDopplerTime", t0, dt);
  const TableAxis across = axis("slantRange", geometry.starting_range_m, geometry.range_spacing_m);
  if (rslc.file->array(path)->shape != std::vector{down.count, across.count})
    rslc.place.refuse(fmt::format("{} is not {} x {}, as its axes are", path, down.count, across.count));
  for (double& hertz : values) {
    if (!std::isfinite(hertz)) rslc.place.refuse(path + " has a value that is not finite");
    hertz *= 2 * std::numbers::pi * dt;
  }
  return {down.count, across.count, std::move(values), down.first, across.first, down.step, across.step};
}

Product product_of(const Rslc& rslc, bool with_doppler) {
  const std::vector<double> times = rslc.file->numbers(rslc.line_times(), sar::max_side);
  const std::vector<double> ranges = rslc.file->numbers(rslc.swath() + "slantRange", sar::max_side);
  Product product{rslc.place.file,
                  std::ssize(times),
                  std::ssize(ranges),
                  {speed_of_light / rslc.positive(rslc.swath() + "processedCenterFrequency"), ranges[0],
                   rslc.positive(rslc.swath() + "slantRangeSpacing")}};
  product.is_rslc = true;
  if (with_doppler) {
    product.phases.doppler_table =
        doppler_table(rslc, times[0], rslc.positive(rslc.line_times() + "Spacing"), product.geometry);
  }
  return product;
}

sar::Orbit orbit_of(const Rslc& rslc, Index day) {
  constexpr Index most_states = 100000;
  const std::string group = rslc.root + "metadata/orbit/";
  const std::vector<double> times = rslc.file->numbers(group + "time", most_states);
  const std::vector<double> p = rslc.file->numbers(group + "position", 3 * most_states);
  const std::vector<double> v = rslc.file->numbers(group + "velocity", 3 * most_states);
  if (p.size() != 3 * times.size() || v.size() != p.size())
    rslc.place.refuse(group + " must have a position and a velocity of three parts for each time");
  const double start = rslc.required_epoch(group + "time").since(day);
  std::vector<sar::StateVector> states(times.size());
  for (std::size_t n = 0; n < times.size(); ++n)
    states[n] = {start + times[n], {p[3 * n], p[3 * n + 1], p[3 * n + 2]}, {v[3 * n], v[3 * n + 1], v[3 * n + 2]}};
  return {"the orbit in " + rslc.place.file, states};
}

}  // namespace

Product read_rslc(const std::filesystem::path& path, bool with_doppler, SarInputFiles& inputs) {
  const Rslc rslc(path, inputs.choice);
  Product product = product_of(rslc, with_doppler);
  rslc.record_in(inputs);
  return product;
}

sar::Acquisition read_rslc_acquisition(const std::filesystem::path& path, SarInputFiles& inputs) {
  const Rslc rslc(path, inputs.choice);
  const Product product = product_of(rslc, true);
  const sar::Raster image = inputs.open(path).raster;
  if (image.lines != product.lines || image.samples != product.samples) {
    rslc.place.refuse(fmt::format("its image is {} x {}, but its axes have {} times and {} ranges", image.lines,
                                  image.samples, product.lines, product.samples));
  }
  const std::string side_path =
      std::filesystem::path(rslc.root).parent_path().parent_path() / "identification/lookDirection";
  const std::string side = lower_case(rslc.file->text(side_path, ""));
  if (!side.starts_with("left") && !side.starts_with("right"))
    rslc.place.refuse(fmt::format("{} is {}, and must be left or right", side_path, in_quotes(side)));

  const Utc epoch = rslc.required_epoch(rslc.line_times());
  const double first_time = rslc.file->numbers(rslc.line_times(), sar::max_side)[0];
  if (!(std::abs(first_time) < 1e10)) rslc.place.refuse(fmt::format("its first line's time is {} s", first_time));
  const Index day = epoch.day + std::llround(std::floor((epoch.seconds + first_time) / 86400));
  const sar::RadarGrid grid{epoch.since(day) + first_time, rslc.positive(rslc.line_times() + "Spacing"),
                            product.geometry, side.starts_with("left")};
  sar::Acquisition acquisition{
      path, day, orbit_of(rslc, day), {{image, grid, {0, 0, image.samples, image.lines}, 0, product.phases}}};
  rslc.record_in(inputs);
  return acquisition;
}

}  // namespace startile::formats
