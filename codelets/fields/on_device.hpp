// Starts the kernels of the .kernels.h files, on CUDA, HIP and OpenCL alike.
#pragma once

#include <startile/codelets/fields/reduce.hpp>
#include <startile/codelets/prelude/team.hpp>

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

/// The patch that wastes the fewest threads, and enough teams to fill the device once.
inline std::pair<Covering, Index> covering_for(const ReduceArgs& job, int units, bool may_run_down = true) {
  const Index batch = job.kind == FIELD ? FIELD_BATCH : VECTOR_BATCH;
  Covering best{};
  double least_cost = 0;
  for (int runs_down = 0; runs_down <= (may_run_down ? 1 : 0); ++runs_down) {
    for (int bits = TEAM_BITS; bits >= 0; --bits) {
      const Index across = ceil_div(job.size[0], (runs_down != 0 ? 1 : batch) << bits);
      const Index down = ceil_div(job.size[1], (runs_down != 0 ? batch : 1) * (TEAM >> bits));
      // Short runs of a row also waste the memory's time.
      const double cost = static_cast<double>(across * down) * (1 + 2.0 / (1 << bits));
      if (least_cost > 0 && cost >= least_cost) continue;
      least_cost = cost;
      best = {0, narrow(across), narrow(down), bits, runs_down};
    }
  }
  const Index planes = job.per_plane != 0 ? job.size[2] : 1;
  const Index patches = Index{best.across} * best.down * (job.size[2] / planes);
  // A profile's teams come in waves, so there are more. A team's counts must fit 32 bits.
  const Index wanted = ceil_div(Index{units} * teams_on_unit * (planes > 1 ? 4 : 1), planes);
  best.patches = std::clamp<Index>(ceil_div(patches, wanted), 8, 1 << 19);
  return {best, planes * ceil_div(patches, best.patches)};
}

template <class Teams, class Memory>
void merge_on(const Teams& teams, const PartialsLayout& sheet, Memory result, const PartialsLayout& from, Memory other,
              int keeps) {
  teams.launch(fields_merge, Index{sheet.quantities} * (sheet.planes + 1), 1, sheet, result, from, other, keeps);
}

/// `weighted_teams` starts the kernels of weighted.kernels.h.
template <class Teams, class Memory>
void reduce_on(const Teams& teams, const Teams& weighted_teams, const Recipe& recipe, const Cuboid& cells,
               Operands<Memory> slots, Memory edges, Memory workspace, Memory result) {
  const PartialsLayout sheet = recipe.sheet(cells);
  merge_on(teams, sheet, result, PartialsLayout{}, Memory{}, 0);
  if (cells.cells() == 0) return;
  const auto derive = [&](const Deriving& job, auto... of) {
    teams.launch(fields_derive, ceil_div(volume({job.size[0], job.size[1], job.size[2]}), TEAM), 1, job, of...,
                 workspace);
  };
  const auto combine = [&](const Combining& job, auto... of) {
    teams.launch(fields_combine, ceil_div(volume({job.size[0], job.size[1], job.size[2]}), TEAM), 1, job, of..., edges,
                 workspace);
  };
  const auto measure = [&](const ReduceArgs& job, const Weighing& weighing, auto... of) {
    const std::pair<Covering, Index> cover = covering_for(job, teams.worker.units());
    const auto launch = [&](auto reducer, auto weigher, auto surveyor) {
      // Of the unweighted sums, the weighted kernel has only the first.
      const bool needs_plain = weighing.sums == 0 || (job.sums & ~(1 << SUM_V)) != 0;
      if (needs_plain && job.only_counts == 0) teams.launch(reducer, cover.second, 1, job, cover.first, of..., result);
      ReduceArgs plain = job;
      Weighing part = weighing;
      if (needs_plain) plain.sums = 0, part.only_sums = 1;
      // One start of it takes two sums of products, so `std` needs a second, as do `mean` and `rms_exp` together.
      for (int left = weighing.sums; left != 0; left &= ~part.sums) {
        part.sums = lowest_bit(left & (1 << SUM_V | 1 << SUM_E)) | lowest_bit(left & (1 << SUM_P | 1 << SUM_L));
        const std::pair<Covering, Index> along_rows = covering_for(job, teams.worker.units(), false);
        weighted_teams.launch(weigher, along_rows.second, 1, plain, part, along_rows.first, of..., edges, result);
        plain.sums = part.sums_weights = 0;
        part.only_sums = 1;
      }
      if (job.bins > 0 || job.locates != 0 || job.finds_least_positive != 0)
        teams.launch(surveyor, cover.second, 1, job, cover.first, of..., edges, result);
    };
    if (job.kind == FIELD) launch(fields_reduce_field, fields_weigh_field, fields_survey_field);
    if (job.kind == VECTOR) launch(fields_reduce_vector, fields_weigh_vector, fields_survey_vector);
    if (job.kind == ALFVEN) launch(fields_reduce_alfven, fields_weigh_alfven, fields_survey_alfven);
  };
  follow(recipe, cells, slots, workspace, sheet, derive, combine, measure);
}

}  // namespace startile::fields::detail
