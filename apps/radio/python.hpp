// What the parts of the compiled half of `startile.radio` share.
#pragma once

#include <nanobind/stl/tuple.h>

#include <startile/apps/python/core/core.hpp>
#include <startile/apps/radio/formats/direction.hpp>
#include <startile/tasks/radio.hpp>

namespace startile::python {

/// A Beam's members, or a Direction's first three.
using Triple = std::tuple<double, double, double>;

inline formats::Direction direction_of(const Triple& own) { return {get<0>(own), get<1>(own), get<2>(own)}; }

/// Sets `target` to the setting of this name, which the Python half has checked.
template <class T>
void take(const nb::dict& settings, const char* name, T& target) {
  target = nb::cast<T>(settings[name]);
}

/// Returns the field of `nx` by `ny` pixels of `scale` radians, with east on the left.
inline radio::Field field_of(const nb::dict& grid) {
  const auto scale = nb::cast<double>(grid["scale"]);
  return {nb::cast<Index>(grid["nx"]), nb::cast<Index>(grid["ny"]), -scale, scale};
}

/// Adds the reading of files, and the bands that refer to arrays.
void bind_radio_observations(nb::module_& module);
/// Adds weighting, imaging, CLEAN, prediction and restoring.
void bind_radio_imaging(nb::module_& module);

}  // namespace startile::python
