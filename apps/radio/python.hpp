#pragma once

#include <startile/apps/python/core/core.hpp>

namespace startile::python {

/// Adds the compiled half of `startile.radio` to the module.
void bind_radio_observations(nb::module_& module);

}  // namespace startile::python
