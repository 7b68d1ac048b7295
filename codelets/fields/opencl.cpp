#include <startile/codelets/fields/on_device.hpp>

namespace startile::fields::detail {

// The prelude, the maths and the kernels. The weighted kernels are a program apart, so that only their jobs build them.
extern const std::string_view opencl_source;
extern const std::string_view weighted_opencl_source;

constexpr auto options = "-DST_BITS=64 -DST_EXACT";

static startile::detail::ClTeams teams(const OpenCl& worker) {
  return {worker, {"fields", opencl_source, options, startile::detail::registers_of(fields_reduce_field)}};
}

static startile::detail::ClTeams weighted_teams(const OpenCl& worker) {
  return {worker,
          {"fields_weighted", weighted_opencl_source, options, startile::detail::registers_of(fields_weigh_field)}};
}

void Reduce::run(OpenCl cl, const Args& a, const Many<ClView<float>>& singles, const Many<ClView<double>>& doubles,
                 ClView<double> edges, ClView<double> workspace, ClView<Index> out) {
  reduce_on(teams(cl), weighted_teams(cl), *a.recipe, a.cells,
            operands(a, singles, doubles, [](const auto& tile) { return tile.buffer; }), edges.buffer, workspace.buffer,
            out.buffer);
}

void Merge::run(OpenCl cl, const Args& a, const Many<ClView<Index>>& parts, ClView<Index> out) {
  steps(a, parts, [&](const PartialsLayout& from, ClView<Index> other, int keeps) {
    merge_on(teams(cl), a.sheet, out.buffer, from, other.buffer, keeps);
  });
}

}  // namespace startile::fields::detail
