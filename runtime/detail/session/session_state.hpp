#pragma once

#include <startile/runtime/detail/execution/host_pool.hpp>
#include <startile/runtime/detail/models/models.hpp>
#include <startile/runtime/detail/session/engine.hpp>

namespace startile::detail {

Network network_of(const Machine& machine, bool on_one_host);

struct Lesson {
  const ModelId* model = nullptr;
  const WorkerGroup* group = nullptr;
  std::vector<Sample> samples;
};

/// Like devices on several ranks teach one model, once. `observations[r]` are from `workers[r]`.
std::map<ModelKey, Lesson> lessons_in(const std::vector<Rank>& workers,
                                      const std::vector<std::vector<Observation>>& observations);

struct SessionState {
  Ranks ranks;
  bool on_one_host = true;
  std::string first_scheduler;  ///< Rank 0's, under whose name jobs on all ranks are learned.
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

  std::shared_ptr<const Models> models() {
    const std::lock_guard lock(mutex);
    return machine.models;
  }

  /// Sets these models on this rank, and with `saves` in its store.
  void adopt(const std::vector<KeyedModel>& entries, bool saves);
  /// Refits the models on rank 0 of `among`, which later saves them, and gives all the result. Collective.
  /// The observations count on rank 0 only.
  void learn(const Ranks& among, const std::vector<Rank>& workers,
             const std::vector<std::vector<Observation>>& observations);
};

}  // namespace startile::detail
