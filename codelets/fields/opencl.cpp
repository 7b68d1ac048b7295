#include <startile/codelets/fields/on_device.hpp>

namespace startile::fields::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and the kernels.

static startile::detail::ClTeams teams(const OpenCl& worker) {
  return {worker,
          {"fields", opencl_source, "-DST_BITS=64 -DST_EXACT", startile::detail::registers_of(fields_reduce_field)}};
}

void Reduce::run(OpenCl cl, const Args& a, const Many<ClView<float>>& singles, const Many<ClView<double>>& doubles,
                 ClView<double> edges, ClView<double> workspace, ClView<Index> out) {
  reduce_on(teams(cl), *a.recipe, a.cells, operands(a, singles, doubles, [](const auto& tile) { return tile.buffer; }),
            edges.buffer, workspace.buffer, out.buffer);
}

void Merge::run(OpenCl cl, const Args& a, const Many<ClView<Index>>& parts, ClView<Index> out) {
  steps(a, parts, [&](const Sheet& from, ClView<Index> other, int keeps) {
    merge_on(teams(cl), a.sheet, out.buffer, from, other.buffer, keeps);
  });
}

}  // namespace startile::fields::detail
