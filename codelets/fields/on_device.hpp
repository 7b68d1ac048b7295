// The `launch` of each fields codelet, for CUDA, HIP and OpenCL. Here a `device` is a Teams with one more member:
// `weighted()` returns the Teams that starts the kernels of weighted.kernels.h.
#pragma once

#include <startile/codelets/fields/list.hpp>

namespace startile::fields::detail {

inline constexpr int teams_on_unit = 2;
ST_KERNEL_NAME(fields_reduce_field, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_reduce_vector, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_reduce_alfven, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_weigh_field, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_weigh_vector, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_weigh_alfven, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_survey_field, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_survey_vector, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_survey_alfven, TEAM, teams_on_unit);
ST_KERNEL_NAME(fields_derive, TEAM, 4);
ST_KERNEL_NAME(fields_combine, TEAM, 4);
ST_KERNEL_NAME(fields_merge, TEAM, 1);

constexpr int lowest_bit(int bits) { return bits & -bits; }

/// Returns the patch that wastes the fewest threads, and enough teams to fill the device once.
inline std::pair<Covering, Index> covering_for(const ReduceArgs& args, int units, bool may_run_down = true) {
  const Index batch = args.kind == FIELD ? FIELD_BATCH : VECTOR_BATCH;
  Covering best{};
  double least_cost = 0;
  for (int runs_down = 0; runs_down <= (may_run_down ? 1 : 0); ++runs_down) {
    for (int bits = TEAM_BITS; bits >= 0; --bits) {
      const Index across = ceil_div(args.size[0], (runs_down != 0 ? 1 : batch) << bits);
      const Index down = ceil_div(args.size[1], (runs_down != 0 ? batch : 1) * (TEAM >> bits));
      // Short runs of a row also waste the memory's time.
      const double cost = static_cast<double>(across * down) * (1 + 2.0 / (1 << bits));
      if (least_cost > 0 && cost >= least_cost) continue;
      least_cost = cost;
      best = {0, narrow(across), narrow(down), bits, runs_down};
    }
  }
  const Index planes = args.per_plane != 0 ? args.size[2] : 1;
  const Index patches = Index{best.across} * best.down * (args.size[2] / planes);
  // A profile's teams come in waves, so there are more. A team's counts must fit 32 bits.
  const Index wanted = ceil_div(Index{units} * teams_on_unit * (planes > 1 ? 4 : 1), planes);
  best.patches = std::clamp<Index>(ceil_div(patches, wanted), 8, 1 << 19);
  return {best, planes * ceil_div(patches, best.patches)};
}

template <class Memory>
void merge_on(const auto& device, const PartialsLayout& partials, Memory result, const PartialsLayout& from,
              Memory other, int keeps) {
  device.launch(fields_merge, Index{partials.quantities} * (partials.planes + 1), 1, partials, result, from, other,
                keeps);
}

template <class Memory>
void reduce_on(const auto& device, const Recipe& recipe, const Cuboid& cells, Operands<Memory> slots, Memory edges,
               Memory workspace, Memory result) {
  const PartialsLayout partials = recipe.layout(cells);
  merge_on(device, partials, result, PartialsLayout{}, Memory{}, 0);
  if (cells.cells() == 0) return;
  const auto derive = [&](const Deriving& args, auto... of) {
    device.launch(fields_derive, ceil_div(volume({args.size[0], args.size[1], args.size[2]}), TEAM), 1, args, of...,
                  workspace);
  };
  const auto combine = [&](const Combining& args, auto... of) {
    device.launch(fields_combine, ceil_div(volume({args.size[0], args.size[1], args.size[2]}), TEAM), 1, args, of...,
                  edges, workspace);
  };
  const auto measure = [&](const ReduceArgs& args, const Weighing& weighing, auto... of) {
    const std::pair<Covering, Index> cover = covering_for(args, device.worker.units());
    const auto launch = [&](auto reducer, auto weigher, auto surveyor) {
      // Of the unweighted sums, the weighted kernel has only the first.
      const bool needs_plain = weighing.sums == 0 || (args.sums & ~(1 << SUM_V)) != 0;
      if (needs_plain && args.only_counts == 0)
        device.launch(reducer, cover.second, 1, args, cover.first, of..., result);
      ReduceArgs plain = args;
      Weighing part = weighing;
      if (needs_plain) plain.sums = 0, part.only_sums = 1;
      // One launch of the weighted kernel takes two sums of products, so `std` needs a second, as do `mean` and
      // `rms_exp` together.
      for (int left = weighing.sums; left != 0; left &= ~part.sums) {
        part.sums = lowest_bit(left & (1 << SUM_V | 1 << SUM_E)) | lowest_bit(left & (1 << SUM_P | 1 << SUM_L));
        const std::pair<Covering, Index> along_rows = covering_for(args, device.worker.units(), false);
        device.weighted().launch(weigher, along_rows.second, 1, plain, part, along_rows.first, of..., edges, result);
        plain.sums = part.sums_weights = 0;
        part.only_sums = 1;
      }
      if (args.bins > 0 || args.locates != 0 || args.finds_least_positive != 0)
        device.launch(surveyor, cover.second, 1, args, cover.first, of..., edges, result);
    };
    if (args.kind == FIELD) launch(fields_reduce_field, fields_weigh_field, fields_survey_field);
    if (args.kind == VECTOR) launch(fields_reduce_vector, fields_weigh_vector, fields_survey_vector);
    if (args.kind == ALFVEN) launch(fields_reduce_alfven, fields_weigh_alfven, fields_survey_alfven);
  };
  follow(recipe, cells, slots, workspace, partials, derive, combine, measure);
}

void Reduce::launch(const auto& device, const Args& a, const auto& singles, const auto& doubles, auto edges,
                    auto workspace, auto out) {
  const auto memory = [&](const auto& tile) { return device.memory(tile); };
  reduce_on(device, *a.recipe, a.cells, operands(a, singles, doubles, memory), memory(edges), memory(workspace),
            memory(out));
}

void Merge::launch(const auto& device, const Args& a, const auto& parts, auto out) {
  steps(a, parts, [&](const PartialsLayout& from, const auto& other, int keeps) {
    merge_on(device, a.layout, device.memory(out), from, device.memory(other), keeps);
  });
}

}  // namespace startile::fields::detail
