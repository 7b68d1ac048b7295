// Decides which cores and devices this rank uses, before StarPU starts.
#pragma once

#include <algorithm>
#include <startile/runtime/detail/execution/gpu.hpp>
#include <startile/runtime/detail/session/device_choice.hpp>
#include <startile/runtime/detail/system/host.hpp>

namespace startile::detail {

struct Allotment {
  Rank rank;
  std::vector<int> cores;  ///< One for each worker, accelerators first; empty if they are not to be pinned.
  bool crowded = false;    ///< Workers outnumber the cores.
  bool on_one_host = true;
  double probe_seconds = 0;  ///< Spent on loading drivers and starting devices.
};

/// Collective.
Allotment allot(const SessionOptions& options, const Host& host, const Ranks& ranks, const Machine& models,
                std::vector<std::string>& warnings, bool will_start);

}  // namespace startile::detail
