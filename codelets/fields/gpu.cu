#include <startile/codelets/fields/on_device.hpp>
#include <startile/codelets/prelude/team.cuh>

namespace startile::fields::detail {

using namespace gpu;

struct DeviceCode {
// clang-format off
#include <startile/codelets/fields/scalars.math.h>
#include <startile/codelets/fields/differences.math.h>
#include <startile/codelets/fields/cells.math.h>
#include <startile/codelets/fields/exact.math.h>
#include <startile/codelets/fields/operands.math.h>
#include <startile/codelets/fields/stencils.math.h>
#include <startile/codelets/fields/patches.kernels.h>
#include <startile/codelets/fields/ladders.kernels.h>
#include <startile/codelets/fields/reduce.kernels.h>
#include <startile/codelets/fields/survey.kernels.h>
#include <startile/codelets/fields/weighted.kernels.h>
  // clang-format on
};

void Reduce::launch(Gpu gpu, const Recipe& recipe, const Cuboid& cells, const Operands<const void*>& inputs,
                    const double* edges, double* workspace, Index* result) {
  Operands<Address> slots;
  for (int n = 0; n < recipe.inputs; ++n) {
    slots.memory[n] = {inputs.memory[n]};
    slots.layouts[n] = inputs.layouts[n];
  }
  const Teams<DeviceCode> teams{gpu};
  reduce_on(teams, teams, recipe, cells, slots, Address{edges}, Address{workspace}, Address{result});
}

void Reduce::run(Gpu gpu, const Args& a, const Many<In<float>>& singles, const Many<In<double>>& doubles,
                 In<double> edges, Scratch<double> workspace, Out<Index> out) {
  launch(gpu, *a.recipe, a.cells,
         operands(a, singles, doubles, [](const auto& tile) -> const void* { return tile.data; }), edges.data,
         workspace.data, out.data);
}

void Merge::launch(Gpu gpu, const PartialsLayout& sheet, Index* result, const PartialsLayout& from, const Index* other,
                   bool keeps) {
  merge_on(Teams<DeviceCode>{gpu}, sheet, Address{result}, from, Address{other}, keeps ? 1 : 0);
}

void Merge::run(Gpu gpu, const Args& a, const Many<In<Index>>& parts, Out<Index> out) {
  steps(a, parts, [&](const PartialsLayout& from, In<Index> other, int keeps) {
    launch(gpu, a.sheet, out.data, from, other.data, keeps != 0);
  });
}

}  // namespace startile::fields::detail
