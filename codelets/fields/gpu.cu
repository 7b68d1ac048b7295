#include <startile/codelets/fields/on_device.hpp>
#include <startile/codelets/prelude/launches.hpp>
#include <startile/codelets/prelude/team.cuh>

namespace startile::fields::detail {

struct GpuDevice : Teams<DeviceCode> {
  [[nodiscard]] Teams<DeviceCode> weighted() const { return {worker}; }
};

GpuDevice device_for(const auto&, const Gpu& worker) { return {{worker}}; }

void Reduce::launch(Gpu gpu, const Recipe& recipe, const Cuboid& cells, const Operands<const void*>& inputs,
                    const double* edges, double* workspace, Index* result) {
  Operands<Address> slots;
  for (int n = 0; n < recipe.inputs; ++n) {
    slots.memory[n] = {inputs.memory[n]};
    slots.layouts[n] = inputs.layouts[n];
  }
  reduce_on(GpuDevice{{gpu}}, recipe, cells, slots, Address{edges}, Address{workspace}, Address{result});
}

void Merge::launch(Gpu gpu, const PartialsLayout& partials, Index* result, const PartialsLayout& from,
                   const Index* other, bool keeps) {
  merge_on(GpuDevice{{gpu}}, partials, Address{result}, from, Address{other}, keeps ? 1 : 0);
}

}  // namespace startile::fields::detail

template struct startile::detail::Launches<startile::Gpu, startile::fields::detail::Codelets>;
