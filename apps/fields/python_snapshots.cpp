// The compiled half of startile.fields: snapshots in files. Triples are x, y, z.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/fields/formats/snapshots.hpp>
#include <startile/apps/fields/python.hpp>
#include <startile/apps/formats/input_watch.hpp>
#include <startile/tasks/fields/reduce.hpp>

namespace startile::python {

namespace {

using namespace fields;
using namespace nb::literals;
using Names = std::vector<std::string>;

/// The shape with ghosts, the bytes in a number, whether numbers are big-endian, and the bytes before the first.
using RawGiven = std::tuple<Triple, Index, bool, Index>;
/// The kind of a derived quantity, its name, and the names that it is made of.
using DerivedGiven = std::tuple<std::string, std::string, Names>;

Request request_of(const Names& ops, const std::optional<Names>& names, const std::vector<DerivedGiven>& derived,
                   const Triple& first, const Triple& end, std::optional<int> profile, Index bins,
                   const std::optional<std::array<double, 2>>& range, bool log_bins, bool skip_nan, bool where,
                   const std::optional<std::array<double, 3>>& spacing, const std::optional<std::string>& weights) {
  Request request{{}, names, {}, first, end, profile, {bins, range, log_bins}, skip_nan, where, spacing};
  for (const std::string& op : ops) request.ops.push_back(named<Op>(op_names, op));
  for (const auto& [kind, name, of] : derived)
    request.derived.push_back({named<Derived::Kind>(Derived::kind_names, kind), name, of});
  if (weights) request.weights = named<Weights>(weights_names, *weights);
  return request;
}

nb::dict quantity_dict(const Quantity& quantity) {
  nb::list planes;
  for (const Statistics& plane : quantity.profile) planes.append(dict_of(plane));
  const Histogram& histogram = quantity.histogram;
  std::vector<double> edges(histogram.counts.empty() ? 0 : histogram.counts.size() + 1);
  for (Index n = 0; n < std::ssize(edges); ++n) edges[n] = histogram.edge(n);
  nb::dict values;
  values["has_rms_exp"] = quantity.has_rms_exp;
  values["total"] = dict_of(quantity.total);
  values["planes"] = planes;
  values["histogram"] = nb::make_tuple(histogram.counts, edges, histogram.below, histogram.above);
  return values;
}

/// One snapshot of the files that were opened together.
class SnapshotReader {
 public:
  SnapshotReader(std::shared_ptr<const formats::SnapshotFiles> files, const formats::StoredSnapshot& stored)
      : files_(std::move(files)), stored_(&stored) {
    for (const std::filesystem::path& path : stored.paths) watch_.add(path);
  }

  [[nodiscard]] nb::dict header() const {
    const Grid& grid = stored_->snapshot.grid;
    std::vector<int> widths;
    widths.reserve(grid.fields.size());
    for (const auto& field : stored_->snapshot.fields) widths.push_back(narrow(bytes_in(field->precision)));
    nb::list axes;
    for (const Axis& axis : grid.axes)
      axes.append(nb::make_tuple(axis.coordinates, axis.inverse_spacing, axis.is_periodic));
    nb::dict values;
    values["source"] = nb::bytes(stored_->source.data(), stored_->source.size());
    values["time"] = stored_->time;
    values["fields"] = grid.fields;
    values["widths"] = widths;
    values["size"] = grid.size;
    values["ghosts"] = grid.ghosts;
    values["spacing"] = grid.spacing;
    values["system"] = grid.system ? nb::cast(system_names[static_cast<int>(*grid.system)]) : nb::none();
    values["is_even"] = grid.is_even();
    values["axes"] = axes;
    return values;
  }

  /// Fills `out`, which has the field's precision, with the cells from `first` on. Python has checked the box.
  void read(std::size_t field, const Triple& first, const nb::ndarray<nb::ndim<3>, nb::c_contig>& out) const {
    const Cuboid box{first, on_each_axis([&](int a) { return static_cast<Index>(out.shape(2 - a)); })};
    const WithoutGil released;
    while_unchanged([&] { read_box(*stored_->snapshot.fields.at(field), box, out.data()); });
  }

  /// Returns the weights' name, the coordinates of the profile's planes, and each quantity by its name.
  nb::tuple reduce(Job& job, const Request& request) const {
    Result result;
    run(job, [&](Graph& graph) {
      while_unchanged([&] { result = std::move(ReduceJob({stored_->snapshot}, request).run(graph)[0]); });
    });
    nb::dict quantities;
    for (const Quantity& quantity : result.quantities) quantities[nb::cast(quantity.name)] = quantity_dict(quantity);
    return nb::make_tuple(weights_names[static_cast<int>(result.weights)], result.coordinates, quantities);
  }

 private:
  /// Refuses files that have changed since they were opened, because their headers may no longer describe their cells.
  void while_unchanged(const std::function<void()>& read_cells) const {
    watch_.check();
    read_cells();
    watch_.check();
  }

  std::shared_ptr<const formats::SnapshotFiles> files_;
  const formats::StoredSnapshot* stored_;
  formats::InputWatch watch_;
};

/// Returns the snapshots, and any warnings.
std::pair<std::vector<SnapshotReader>, Names> open_snapshots(const std::vector<std::filesystem::path>& paths,
                                                             const std::optional<Triple>& ghosts, bool x_comes_first,
                                                             const std::optional<RawGiven>& raw, bool merge,
                                                             const std::string& name,
                                                             const std::optional<std::string>& system) {
  formats::SnapshotOptions options{ghosts, x_comes_first, {}, merge, name, Index{1} << 30, false};
  if (system) options.system = named<System>(system_names, *system);
  if (raw) {
    const auto& [shape, width, is_big_endian, offset] = *raw;
    options.raw = {shape, width == 4 ? Precision::float32 : Precision::float64,
                   is_big_endian ? std::endian::big : std::endian::little, offset};
  }
  const WithoutGil released;
  const auto files =
      std::make_shared<const formats::SnapshotFiles>(formats::open_snapshots({paths.begin(), paths.end()}, options));
  std::vector<SnapshotReader> readers;
  readers.reserve(files->snapshots.size());
  for (const formats::StoredSnapshot& stored : files->snapshots) readers.emplace_back(files, stored);
  return {std::move(readers), files->warnings};
}

}  // namespace

void bind_snapshots(nb::module_& module) {
  const nb::class_<Request> request(module, "ReduceRequest");
  module.def("reduce_request", request_of, "ops"_a, "fields"_a.none(), "derived"_a, "first"_a, "end"_a,
             "profile"_a.none(), "bins"_a, "range"_a.none(), "log_bins"_a, "skip_nan"_a, "where"_a, "spacing"_a.none(),
             "weights"_a.none());
  nb::class_<SnapshotReader>(module, "SnapshotReader")
      .def("header", &SnapshotReader::header)
      .def("read", &SnapshotReader::read, "field"_a, "first"_a, "out"_a.noconvert())
      .def("reduce", &SnapshotReader::reduce);
  module.def("open_snapshots", open_snapshots, "paths"_a, "ghosts"_a.none(), "x_comes_first"_a, "raw"_a.none(),
             "merge"_a, "name"_a, "system"_a.none());
}

}  // namespace startile::python
