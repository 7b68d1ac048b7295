#include <algorithm>
#include <startile/codelets/prelude/team.cuh>
#include <startile/codelets/prelude/team.hpp>
#include <startile/codelets/radio/cleaning.hpp>
#include <startile/codelets/radio/gridding.hpp>
#include <startile/codelets/radio/planes.hpp>
#include <startile/codelets/radio/projection.hpp>
#include <startile/codelets/radio/samples.hpp>

namespace startile::radio::detail {

using namespace gpu;

template <class scalar>
struct DeviceCode {
// clang-format off
#include <startile/codelets/radio/taps.math.h>
#include <startile/codelets/radio/geometry.math.h>
#include <startile/codelets/radio/cleaning.math.h>
#include <startile/codelets/radio/samples.kernels.h>
#include <startile/codelets/radio/gridding.kernels.h>
#include <startile/codelets/radio/projection.kernels.h>
#include <startile/codelets/radio/planes.kernels.h>
#include <startile/codelets/radio/cleaning.kernels.h>
  // clang-format on
};

using Device = Gpu;
template <class T>
using DeviceIn = In<T>;
template <class T>
using DeviceOut = Out<T>;
template <class T>
using DeviceInOut = InOut<T>;
template <class T>
using DevicePart = Part<T>;
template <class T>
using DeviceScratch = Scratch<T>;

template <class T>
static Teams<DeviceCode<T>> teams(const Gpu& worker) {
  return {worker};
}

#include <startile/codelets/radio/on_device.inl>

}  // namespace startile::radio::detail
