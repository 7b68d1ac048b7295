#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <startile/apps/python/core/core.hpp>
#include <startile/tasks/fields.hpp>

namespace startile::python {

namespace {

using namespace fields;

/// Its axes are z, y and x.
using Cells = nb::ndarray<nb::ro, nb::ndim<3>, nb::device::cpu>;

nb::dict dict_of(const Statistics& statistics) {
  nb::dict values;
  for (std::size_t op = 0; op < op_names.size(); ++op) values[op_names[op]] = statistics[static_cast<Op>(op)];
  values["count"] = statistics.count;
  values["nan"] = statistics.nan;
  values["inf"] = statistics.inf;
  values["argmin"] = nb::cast(statistics.min_at);
  values["argmax"] = nb::cast(statistics.max_at);
  return values;
}

/// Of one scalar, or of three components. It gives the whole's statistics, or each plane's.
nb::list reduce_cells(Job& job, const std::vector<Cells>& components, const std::vector<std::string>& ops,
                      std::optional<int> profile, bool skip_nan, bool where) {
  Snapshot snapshot{{.fields = {}, .name = "the array"}, {}};
  for (const Cells& cells : components) {
    snapshot.grid.size = on_each_axis([&](int a) { return static_cast<Index>(cells.shape(2 - a)); });
    snapshot.grid.fields.emplace_back(1, "abc"[snapshot.fields.size()]);
    const Triple strides = on_each_axis([&](int a) { return Index{cells.stride(2 - a)}; });
    snapshot.fields.push_back(cells.dtype() == nb::dtype<float>()
                                  ? field_in_memory(static_cast<const float*>(cells.data()), strides)
                                  : field_in_memory(static_cast<const double*>(cells.data()), strides));
  }
  Request request{.ops = {}, .profile = profile, .skip_nan = skip_nan, .where = where};
  for (const std::string& op : ops)
    request.ops.push_back(static_cast<Op>(std::ranges::find(op_names, op) - op_names.begin()));
  if (components.size() == 3) {
    request.fields.emplace();
    request.derived = {{Derived::Kind::vector, "length", snapshot.grid.fields}};
  }
  Quantity quantity;
  run(job, [&](Graph& graph) { quantity = reduce(graph, {snapshot}, request)[0].quantities[0]; });
  nb::list rows;
  for (const Statistics& row : profile ? quantity.profile : std::vector{quantity.total}) rows.append(dict_of(row));
  return rows;
}

}  // namespace

void bind_fields(nb::module_& module) {
  module.def("reduce", reduce_cells, nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg());
}

}  // namespace startile::python
