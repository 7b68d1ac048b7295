#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/prelude/team.cuh>
#include <startile/codelets/radio/clean/on_device.hpp>

namespace startile::radio::detail {

template <class C>
Teams<DeviceCode<typename PrecisionOf<C>::Type>> device_for(const C&, const Gpu& worker) {
  return {worker};
}

}  // namespace startile::radio::detail

template struct startile::detail::Launches<startile::Gpu, startile::radio::detail::Codelets>;
