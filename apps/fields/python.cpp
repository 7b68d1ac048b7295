#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/fields/python.hpp>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/tasks/fields.hpp>
#include <startile/tasks/fields/reducer.hpp>

namespace startile::python {

namespace {

using namespace fields;

/// An array whose axes are z, y and x.
using Cells = nb::ndarray<nb::ro, nb::ndim<3>>;

/// An axis's ghost layers, its spacing or 0, its coordinates and inverse spacing or none, and whether it is periodic.
using AxisGiven = std::tuple<Index, double, std::vector<double>, std::vector<double>, bool>;

/// What to find of one scalar, or of the length of three components or of their curl. Python has checked the names.
struct Question {
  Grid grid{.fields = {}, .name = "the array"};
  Request request;

  Question(const Triple& size, int components, const std::vector<std::string>& ops, std::optional<int> profile,
           bool skip_nan, bool where, bool curl, const std::string& system, const std::optional<std::string>& weights,
           const std::array<AxisGiven, 3>& axes)
      : request{.ops = {}, .profile = profile, .skip_nan = skip_nan, .where = where} {
    grid.system = named<System>(system_names, system);
    if (weights) request.weights = named<Weights>(weights_names, *weights);
    for (int a = 0; a < 3; ++a) {
      const auto& [ghosts, spacing, coordinates, inverse_spacing, is_periodic] = axes[a];
      grid.size[a] = size[a] - 2 * ghosts;
      grid.ghosts[a] = ghosts;
      grid.axes[a] = {coordinates, inverse_spacing, {}, is_periodic};
      if (spacing > 0) (grid.spacing ? *grid.spacing : grid.spacing.emplace())[a] = spacing;
    }
    for (int n = 0; n < components; ++n) grid.fields.emplace_back(1, "abc"[n]);
    for (const std::string& op : ops) request.ops.push_back(named<Op>(op_names, op));
    if (components == 1) return;
    request.fields.emplace();
    request.derived = {{curl ? Derived::Kind::curl : Derived::Kind::vector, "length", grid.fields}};
  }

  /// Returns the statistics of each plane of the profile, or else those of the whole array.
  [[nodiscard]] nb::list answer(const Quantity& quantity) const {
    nb::list rows;
    for (const Statistics& row : request.profile ? quantity.profile : std::vector{quantity.total})
      rows.append(dict_of(row));
    return rows;
  }
};

Triple strides_of(const Cells& cells) {
  return on_each_axis([&](int a) { return Index{cells.stride(2 - a)}; });
}

/// Calls `use` with a pointer of the cells' type to the first interior cell.
template <class Use>
auto with_first(const Cells& cells, const Grid& grid, Use use) {
  const Index first = offset_of(grid.ghosts, strides_of(cells));
  return cells.dtype() == nb::dtype<float>() ? use(static_cast<const float*>(cells.data()) + first)
                                             : use(static_cast<const double*>(cells.data()) + first);
}

nb::list reduce_cells(Job& job, const Question& question, const std::vector<Cells>& components) {
  Snapshot snapshot{question.grid, {}};
  for (const Cells& cells : components)
    snapshot.fields.push_back(
        with_first(cells, question.grid, [&](auto* first) { return field_in_memory(first, strides_of(cells)); }));
  Quantity quantity;
  run(job, [&](Graph& graph) { quantity = reduce(graph, {snapshot}, question.request)[0].quantities[0]; });
  return question.answer(quantity);
}

/// Cells on a GPU need no graph.
class GpuReducer {
 public:
  GpuReducer(Question question, int device) : question_(std::move(question)), device_(device) {}

  nb::list reduce(const std::vector<Cells>& components) {
    std::vector<fields::View> views;
    views.reserve(components.size());
    for (const Cells& cells : components) {
      views.push_back({with_first(cells, question_.grid, [](auto* first) { return Pointer(first); }), Memory::gpu,
                       question_.grid.size, strides_of(cells)});
    }
    return question_.answer(quantity_of(views));
  }

 private:
  const Quantity& quantity_of(const std::vector<fields::View>& views) {
    const WithoutGil released;
    const Quantity* quantity = nullptr;
    startile::detail::gpu::on_device(device_, [&] {
      if (!reducer_) reducer_.emplace(question_.request, question_.grid, Memory::gpu);
      quantity = &reducer_->submit(views).get().quantities.front();
    });
    return *quantity;
  }

  Question question_;
  int device_;
  std::optional<Reducer> reducer_;
};

}  // namespace

void bind_fields(nb::module_& module) {
  nb::class_<Question>(module, "Question")
      .def(nb::init<const Triple&, int, const std::vector<std::string>&, std::optional<int>, bool, bool, bool,
                    const std::string&, const std::optional<std::string>&, const std::array<AxisGiven, 3>&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none(), nb::arg());
  nb::class_<GpuReducer>(module, "GpuReducer").def(nb::init<Question, int>()).def("reduce", &GpuReducer::reduce);
  module.def("reduce", reduce_cells);
  bind_snapshots(module);
}

}  // namespace startile::python
