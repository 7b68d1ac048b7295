#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/prelude/team.cuh>
#include <startile/codelets/sar/list.hpp>

namespace startile::sar::detail {

Teams<DeviceCode> device_for(const auto&, const Gpu& worker) { return {worker}; }

}  // namespace startile::sar::detail

template struct startile::detail::Launches<startile::Gpu, startile::sar::detail::Codelets>;
