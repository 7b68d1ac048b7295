#include <algorithm>
#include <startile/codelets/prelude/team.hpp>
#include <startile/codelets/radio/cleaning.hpp>
#include <startile/codelets/radio/gridding.hpp>
#include <startile/codelets/radio/planes.hpp>
#include <startile/codelets/radio/projection.hpp>
#include <startile/codelets/radio/samples.hpp>

namespace startile::radio::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and the kernels.

using Device = OpenCl;
template <class T>
using DeviceIn = ClView<T>;
template <class T>
using DeviceOut = ClView<T>;
template <class T>
using DeviceInOut = ClView<T>;
template <class T>
using DevicePart = ClView<T>;
template <class T>
using DeviceScratch = ClView<T>;

template <class T>
static startile::detail::ClTeams teams(const OpenCl& worker) {
  return {worker, {"radio", opencl_source, by_precision<T>("-DST_BITS=32", "-DST_BITS=64")}};
}

#include <startile/codelets/radio/on_device.inl>

}  // namespace startile::radio::detail
