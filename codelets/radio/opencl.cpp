#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/radio/clean/on_device.hpp>

namespace startile::radio::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and the kernels.

template <class C>
startile::detail::ClTeams device_for(const C&, const OpenCl& worker) {
  return {worker,
          {"radio", opencl_source, by_precision<typename PrecisionOf<C>::Type>("-DST_BITS=32", "-DST_BITS=64")}};
}

}  // namespace startile::radio::detail

template struct startile::detail::Launches<startile::OpenCl, startile::radio::detail::Codelets>;
