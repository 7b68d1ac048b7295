// The metadata of NISAR's RSLC product.
#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <startile/apps/formats/hdf5/file.hpp>
#include <startile/apps/sar/formats/products.hpp>
#include <startile/apps/sar/formats/readers.hpp>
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
  const auto axis = [&](const std::string& name, double origin, double pixel) {
    const std::string path = (rslc.file->has(beside + name) ? beside : above) + name;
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

}  // namespace

Product read_rslc(const std::filesystem::path& path, bool with_doppler, SarInputFiles& inputs) {
  const Rslc rslc(path, inputs.choice);
  const std::vector<double> times = rslc.file->numbers(rslc.root + "swaths/zeroDopplerTime", sar::max_side);
  const std::vector<double> ranges = rslc.file->numbers(rslc.swath() + "slantRange", sar::max_side);
  Product product{path,
                  std::ssize(times),
                  std::ssize(ranges),
                  {speed_of_light / rslc.positive(rslc.swath() + "processedCenterFrequency"), ranges[0],
                   rslc.positive(rslc.swath() + "slantRangeSpacing")}};
  product.is_rslc = true;
  if (with_doppler) {
    product.phases.doppler_table =
        doppler_table(rslc, times[0], rslc.positive(rslc.root + "swaths/zeroDopplerTimeSpacing"), product.geometry);
  }
  const Hdf5Usage usage = rslc.file->usage();
  inputs.data.push_back(path);
  inputs.data.insert(inputs.data.end(), usage.other_files.begin(), usage.other_files.end());
  inputs.digests.push_back({path, usage.hash});
  inputs.uses_frequency = true;
  return product;
}

}  // namespace startile::formats
