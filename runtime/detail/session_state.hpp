#pragma once

#include <startile/runtime/detail/engine.hpp>
#include <startile/runtime/detail/host_pool.hpp>
#include <startile/runtime/detail/models.hpp>

namespace startile::detail {

struct Observation {
  ModelId model;
  int group = 0;
  std::vector<Sample> samples;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(model, group, samples);
  }
};

struct SessionState {
  Ranks ranks;
  std::filesystem::path store;
  std::optional<Engine> engine;
  std::optional<HostPool> pool;

  std::mutex mutex;  ///< Guards the rest: graphs on several threads share it.
  Machine machine;
  Models loaded;
  Models unsaved;
  std::vector<std::string> warnings;
  Index graphs_made = 0;

  Machine snapshot() {
    const std::lock_guard lock(mutex);
    return machine;
  }

  /// Refits the models on rank 0 of `among`, which later saves them, and gives all the result. Collective.
  /// `observations[r]` are from `workers[r]`, and count on rank 0 only.
  void learn(const Ranks& among, const std::vector<Rank>& workers,
             const std::vector<std::vector<Observation>>& observations);
};

}  // namespace startile::detail
