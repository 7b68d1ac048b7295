#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/sar/list.hpp>

namespace startile::sar::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and the kernels.

startile::detail::ClTeams device_for(const auto&, const OpenCl& worker) {
  return {worker, {"sar", opencl_source, "-DST_BITS=32"}};
}

}  // namespace startile::sar::detail

template struct startile::detail::Launches<startile::OpenCl, startile::sar::detail::Codelets>;
