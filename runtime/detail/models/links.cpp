#include <starpu_mpi.h>

#include <cstring>
#include <startile/runtime/detail/execution/tile_interface.hpp>
#include <startile/runtime/detail/models/links.hpp>
#include <startile/runtime/detail/session/communicator.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::detail {

namespace {

/// The first allocates, and does not count.
constexpr int repeats = 5;

/// Calls `use(handle, bytes)` with a tile of each size.
template <class Use>
void with_tiles(SessionState& state, const std::vector<Index>& sizes, Use use) {
  const Engine::Awake awake(*state.engine);
  Index most = std::ranges::min(state.machine.ranks, {}, &Rank::memory_bytes).memory_bytes / 2;
  for (const Rank& rank : state.machine.ranks) {
    for (std::size_t g = 1; g < rank.groups.size(); ++g) most = std::min(most, rank.groups[g].memory_bytes / 2);
  }
  for (const Index wanted : sizes) {
    const Index bytes = std::min(wanted, most);
    const std::shared_ptr<void> memory = state.pool->allocate(bytes);
    std::memset(memory.get(), 0, bytes);
    Handles handles;
    starpu_data_handle_t handle = handles.make({memory.get(), {bytes}, bytes, bytes}, 1);
    use(handle, static_cast<double>(bytes));
    starpu_data_unregister(handle);
  }
}

}  // namespace

std::vector<Observation> time_device_link(SessionState& state, int worker, const std::vector<Index>& sizes) {
  const int group = state.engine->workers[worker].group;
  Observation up{link_up(), group, {}};
  Observation down{link_down(), group, {}};
  with_tiles(state, sizes, [&](starpu_data_handle_t handle, double bytes) {
    const auto move_to = [&](unsigned node) {
      const double start = now();
      starpu_data_acquire_on_node(handle, static_cast<int>(node), STARPU_RW);
      const double seconds = now() - start;
      starpu_data_release_on_node(handle, static_cast<int>(node));
      return Sample{{bytes}, seconds};
    };
    for (int repeat = 0; repeat < repeats; ++repeat) {
      const Sample there = move_to(starpu_worker_get_memory_node(worker));
      const Sample back = move_to(STARPU_MAIN_RAM);
      if (repeat == 0) continue;
      up.samples.push_back(there);
      down.samples.push_back(back);
    }
  });
  return {up, down};
}

Observation time_network(SessionState& state, const std::vector<Index>& sizes) {
  Observation seen{link_between_ranks(state.on_one_host), 0, {}};
  const Ranks& ranks = state.ranks;
  const int peer = ranks.size() - 1 - ranks.rank();
  ranks.barrier();
  if (ranks.size() > 1 && (ranks.is_root() || peer == 0)) {
    constexpr starpu_mpi_tag_t tag = starpu_mpi_tag_t{1} << 62;  // Above every graph's.
    MPI_Comm all = state.engine->tile_ranks.communicator().handle;
    with_tiles(state, sizes, [&](starpu_data_handle_t handle, double bytes) {
      for (int repeat = 0; repeat < repeats; ++repeat) {
        const double start = now();
        if (ranks.is_root()) starpu_mpi_send(handle, peer, tag, all);
        starpu_mpi_recv(handle, peer, tag, all, MPI_STATUS_IGNORE);
        if (!ranks.is_root()) starpu_mpi_send(handle, peer, tag, all);
        if (ranks.is_root() && repeat > 0) seen.samples.push_back({{bytes}, (now() - start) / 2});
      }
    });
  }
  ranks.barrier();
  return seen;
}

}  // namespace startile::detail
