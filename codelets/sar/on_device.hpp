// Starts the kernels of resample.kernels.h, on CUDA, HIP and OpenCL alike.
#pragma once

#include <startile/codelets/prelude/team.hpp>
#include <startile/codelets/sar/resample.hpp>

namespace startile::sar::detail {

#include <startile/codelets/sar/teams.math.h>

inline constexpr int team_size = int{TEAM_ACROSS} * TEAM_DOWN;
ST_KERNEL_NAME(sar_deramp, team_size, 8);
ST_KERNEL_NAME(sar_resample, team_size, 7);
ST_KERNEL_NAME(sar_interfere, team_size, 8);

inline Index teams_for(Index nx, Index ny, Index rows) {
  return ceil_div(nx, TEAM_ACROSS) * ceil_div(ny, TEAM_DOWN * rows);
}

template <class Teams>
void resample_on(const Teams& teams, const Resample::Args& a, const auto& table, const auto& azimuth, const auto& range,
                 const auto& window, const auto& scratch, const auto& out) {
  auto deramped = Teams::memory(window);
  if (Resample::needs_scratch(a.frame)) {
    deramped = Teams::memory(scratch);
    teams.launch(sar_deramp, teams_for(a.window.nx, a.window.ny, DERAMPED_ROWS), 1, a.frame, area_of(a.window),
                 Teams::memory(table), Teams::memory(window), deramped);
  }
  teams.launch(sar_resample, teams_for(a.part.nx, a.part.ny, RESAMPLED_ROWS), 1, a.frame, area_of(a.tile),
               area_of(a.part), area_of(a.window), Teams::memory(table), Teams::memory(azimuth), Teams::memory(range),
               deramped, Teams::memory(out));
}

template <class Teams>
void interfere_on(const Teams& teams, const Interfere::Args& a, const auto& first, const auto& second,
                  const auto& fringes, const auto& coherence) {
  const Shape looks = a.looks();
  teams.launch(sar_interfere, teams_for(looks.nx, looks.ny, 1), 1, a.pairing, narrow(a.nx), narrow(looks.nx),
               narrow(looks.ny), Teams::memory(first), Teams::memory(second), Teams::memory(fringes),
               Teams::memory(coherence));
}

}  // namespace startile::sar::detail
