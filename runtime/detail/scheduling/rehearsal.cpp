#include <ctime>
#include <startile/runtime/detail/execution/graph_state.hpp>
#include <startile/runtime/detail/scheduling/rehearsal.hpp>
#include <startile/runtime/detail/session/communicator.hpp>

namespace startile::detail {

namespace {

double thread_seconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
}

}  // namespace

Rehearsal::Rehearsal(Session& session, Machine machine, std::vector<std::string> shaping)
    : machine(std::move(machine)), shaping(std::move(shaping)), session_(session) {}

Rehearsal::Result Rehearsal::play(int rank, const std::function<void(Graph&)>& job) {
  if (rank == 0) script_ = std::make_shared<std::vector<std::string>>();
  Graph graph(session_, {.alone = true});
  GraphState& state = *graph.state_;
  state.rehearsal = this;
  state.ranks.communicator_ = std::make_shared<Communicator>();
  state.ranks.communicator_->script = script_;
  state.ranks.rank_ = rank;
  state.ranks.size_ = static_cast<int>(machine.ranks.size());
  state.own_rank = machine.ranks[rank];
  state.max_bytes = state.memory_bytes = state.own_rank.memory_bytes;
  const double start = thread_seconds();
  graph.run([&] { job(graph); });
  return {thread_seconds() - start, state.next_id};
}

}  // namespace startile::detail
