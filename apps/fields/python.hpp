// What the Python bindings of arrays and of snapshot files share.
#pragma once

#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>

#include <startile/apps/python/core/core.hpp>
#include <startile/tasks/fields/result.hpp>

namespace startile::python {

/// Returns every statistic by its name in Python. The places of cells are x, y, z.
inline nb::dict dict_of(const fields::Statistics& statistics) {
  nb::dict values;
  for (std::size_t op = 0; op < fields::op_names.size(); ++op)
    values[fields::op_names[op]] = statistics[static_cast<fields::Op>(op)];
  values["count"] = statistics.count;
  values["nan"] = statistics.nan;
  values["inf"] = statistics.inf;
  values["argmin"] = nb::cast(statistics.min_at);
  values["argmax"] = nb::cast(statistics.max_at);
  values["argnan"] = nb::cast(statistics.nan_at);
  return values;
}

/// Returns the enumerator that has this name. The Python half has checked that `names` holds it.
template <class Enum>
Enum named(const auto& names, const std::string& name) {
  return static_cast<Enum>(std::ranges::find(names, name) - names.begin());
}

void bind_snapshots(nb::module_& module);

}  // namespace startile::python
