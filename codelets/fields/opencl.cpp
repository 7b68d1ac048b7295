#include <startile/codelets/fields/on_device.hpp>
#include <startile/codelets/prelude/launches.hpp>

namespace startile::fields::detail {

using startile::detail::ClTeams;
using startile::detail::registers_of;

// The prelude, the maths and the kernels. The weighted kernels are a program apart, so that only their jobs build them.
extern const std::string_view opencl_source;
extern const std::string_view weighted_opencl_source;

constexpr auto options = "-DST_BITS=64 -DST_EXACT";

struct ClDevice : ClTeams {
  [[nodiscard]] ClTeams weighted() const {
    return {worker, {"fields_weighted", weighted_opencl_source, options, registers_of(fields_weigh_field)}};
  }
};

ClDevice device_for(const auto&, const OpenCl& worker) {
  return {{worker, {"fields", opencl_source, options, registers_of(fields_reduce_field)}}};
}

}  // namespace startile::fields::detail

template struct startile::detail::Launches<startile::OpenCl, startile::fields::detail::Codelets>;
