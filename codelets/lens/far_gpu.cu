#include <startile/codelets/lens/on_device.hpp>
#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/prelude/team.cuh>

namespace startile::lens::detail {

template <class Call>
void GpuDevice::with_far_code(unsigned maps, Call call) const {
  with_wanted(wanted_for(maps), [&](auto want) { call(Teams<FarCode<decltype(want)::value>>{worker}); });
}

GpuDevice device_for(const auto&, const Gpu& worker) { return {worker}; }

}  // namespace startile::lens::detail

template struct startile::detail::Launches<startile::Gpu, startile::lens::detail::Codelets>;
