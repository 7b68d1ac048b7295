#pragma once

#include <startile/apps/python/core/core.hpp>

namespace startile::python {

void bind_sar_stacks(nb::module_& module);

}  // namespace startile::python
