#include <startile/codelets/lens/on_device.hpp>

namespace startile::lens::detail {

void GpuDevice::trace(const TraceArgs& a, int is_single, Address planes, Address halos, Address rays,
                      Address maps) const {
  with_traced(a.tile.maps, [&](auto want) {
    trace_on(Teams<TraceCode<decltype(want)::value>>{worker}, a, is_single, planes, halos, rays, maps);
  });
}

}  // namespace startile::lens::detail
