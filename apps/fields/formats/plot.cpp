#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/apps/fields/formats/tables.hpp>
#include <startile/apps/formats/chart.hpp>

namespace startile::formats {

using namespace fields;

namespace {

/// Profiles and histograms of a long series are drawn for this many snapshots, evenly picked.
constexpr std::size_t most_curves = 12;

/// A quantity in one snapshot.
struct Sighting {
  std::size_t snapshot;
  const Quantity* quantity;
};

class Plotter {
 public:
  explicit Plotter(const Findings& findings)
      : findings_(findings),
        has_times_(
            std::ranges::all_of(findings.snapshots, [](const StoredSnapshot& one) { return one.time.has_value(); })) {}

  [[nodiscard]] std::vector<Chart> charts(const std::vector<Sighting>& all) const {
    const Request& request = findings_.request;
    std::vector<Sighting> picked;
    const std::size_t count = std::min(all.size(), most_curves);
    picked.reserve(count);
    for (std::size_t n = 0; n < count; ++n) picked.push_back(all[count == 1 ? 0 : n * (all.size() - 1) / (count - 1)]);

    std::vector<Chart> charts;
    const bool has_series = all.size() > 1 || (!request.profile && request.histogram.bins == 0);
    for (const Op op : request.ops) {
      if (has_series && has_op(*all[0].quantity, op)) charts.push_back(series(all, op));
    }
    for (const Op op : request.ops) {
      if (request.profile && has_op(*all[0].quantity, op)) charts.push_back(profiles(picked, op, *request.profile));
    }
    if (request.histogram.bins > 0) charts.push_back(histograms(picked));
    return charts;
  }

 private:
  [[nodiscard]] double time_of(const Sighting& one) const {
    return has_times_ ? findings_.snapshots[one.snapshot].time.value_or(0) : static_cast<double>(one.snapshot);
  }

  [[nodiscard]] Curve curve_for(const Sighting& one) const {
    if (has_times_) return {fmt::format("time {:.6g}", time_of(one)), {}};
    const std::filesystem::path source = findings_.snapshots[one.snapshot].source;
    const bool share_a_folder = std::ranges::all_of(findings_.snapshots, [&](const StoredSnapshot& other) {
      return std::filesystem::path(other.source).parent_path() == source.parent_path();
    });
    return {(share_a_folder ? source.filename() : source).string(), {}};
  }

  [[nodiscard]] Chart series(const std::vector<Sighting>& all, Op op) const {
    Chart chart{name_of(op), has_times_ ? "time" : "snapshot", {{}}};
    for (const Sighting& one : all) chart.curves[0].points.push_back({time_of(one), one.quantity->total[op]});
    chart.y_is_logarithmic = spans_decades(chart, 0);
    chart.x_is_whole = !has_times_;
    return chart;
  }

  /// Returns the even distance between a snapshot's planes along an axis, or 0 if it is not known.
  [[nodiscard]] double spacing_of(const Sighting& one, int axis) const {
    const Grid& grid = findings_.snapshots[one.snapshot].snapshot.grid;
    if (grid.axes[axis].is_stretched || !grid.axes[axis].inverse_spacing.empty()) return 0;
    return findings_.request.spacing.value_or(grid.spacing.value_or(std::array<double, 3>{}))[axis];
  }

  [[nodiscard]] std::string axis_name(const Sighting& one, int axis) const {
    constexpr std::array<std::array<const char*, 3>, 3> names{
        {{"x", "y", "z"}, {"r", "φ (rad)", "z"}, {"r", "θ (rad)", "φ (rad)"}}};
    const System system = findings_.snapshots[one.snapshot].snapshot.grid.system.value_or(System::cartesian);
    return names.at(static_cast<std::size_t>(system)).at(axis);
  }

  [[nodiscard]] Chart profiles(const std::vector<Sighting>& picked, Op op, int axis) const {
    const bool has_coordinates = std::ranges::none_of(
        picked, [&](const Sighting& one) { return findings_.results[one.snapshot].coordinates.empty(); });
    const bool has_spacing =
        std::ranges::all_of(picked, [&](const Sighting& one) { return spacing_of(one, axis) > 0; });
    Chart chart{fmt::format("{} of each plane", name_of(op)),
                has_coordinates ? axis_name(picked[0], axis)
                : has_spacing   ? axis_name(picked[0], axis) + ", from the first cell"
                                : fmt::format("cell index along {}", "xyz"[axis]),
                {}};
    for (const Sighting& one : picked) {
      Curve& curve = chart.curves.emplace_back(curve_for(one));
      const Result& result = findings_.results[one.snapshot];
      const double step = has_spacing ? spacing_of(one, axis) : 1;
      for (Index n = 0; n < std::ssize(one.quantity->profile); ++n) {
        const double place =
            has_coordinates ? result.coordinates[n] : step * static_cast<double>(result.box.first[axis] + n);
        curve.points.push_back({place, one.quantity->profile[n][op]});
      }
    }
    chart.x_is_whole = !has_coordinates && !has_spacing;
    // A few planes, such as those on a wall, may hold little more than rounding errors.
    chart.y_is_logarithmic = spans_decades(chart, 0.1);
    return chart;
  }

  [[nodiscard]] Chart histograms(const std::vector<Sighting>& picked) const {
    const std::string& name = picked[0].quantity->name;
    Chart chart{"cells in each bin",
                name == picked.back().quantity->name ? name : "value",
                {},
                findings_.request.histogram.is_logarithmic};
    for (const Sighting& one : picked) {
      const Histogram& histogram = one.quantity->histogram;
      auto& points = chart.curves.emplace_back(curve_for(one)).points;
      points.push_back({histogram.lo, 0});
      for (Index n = 0; n < std::ssize(histogram.counts); ++n) {
        for (const Index edge : {n, n + 1})
          points.push_back({histogram.edge(edge), static_cast<double>(histogram.counts[n])});
      }
      points.push_back({histogram.hi, 0});
    }
    chart.marks_points = false;
    return chart;
  }

  const Findings& findings_;
  bool has_times_;
};

}  // namespace

void write_plot(const Findings& findings, const TextSink& write) {
  std::vector<std::string> names;
  std::map<std::string, std::vector<Sighting>> sightings;
  const std::vector<StoredSnapshot>& all = findings.snapshots;
  // Fields that are named after their files form one series.
  const bool is_one_series =
      all.size() > 1 && std::ranges::all_of(all, [](const StoredSnapshot& one) {
        return one.snapshot.grid.fields == std::vector{std::filesystem::path(one.source).stem().string()};
      });
  const std::string series_name =
      fmt::format("{} to {}", all[0].snapshot.grid.fields[0], all.back().snapshot.grid.fields[0]);
  for (std::size_t n = 0; n < findings.results.size(); ++n) {
    for (const Quantity& quantity : findings.results[n].quantities) {
      const bool joins = is_one_series && quantity.name == all[n].snapshot.grid.fields[0];
      const std::string& name = joins ? series_name : quantity.name;
      if (!sightings.contains(name)) names.push_back(name);
      sightings[name].push_back({n, &quantity});
    }
  }
  write(page_start(all.size() == 1
                       ? all[0].source
                       : fmt::format("{} snapshots, from {} to {}", all.size(), all[0].source, all.back().source)));
  for (const std::string& name : names) write(section_of(name, Plotter(findings).charts(sightings.at(name))));
  write(page_end);
}

}  // namespace startile::formats
