#pragma once

#include <condition_variable>
#include <exception>
#include <set>
#include <startile/runtime/detail/execution/ledger.hpp>
#include <startile/runtime/detail/execution/tile_interface.hpp>
#include <startile/runtime/detail/session/session_state.hpp>
#include <startile/runtime/graph.hpp>

namespace startile::detail {

struct TileState : std::enable_shared_from_this<TileState> {
  TileState() = default;
  TileState(const TileState&) = delete;
  TileState& operator=(const TileState&) = delete;
  ~TileState();

  std::shared_ptr<GraphState> graph;
  starpu_data_handle_t handle = nullptr;  ///< Null for an empty tile.
  Shape shape;
  Index bytes = 0;
  Index element_bytes = 0;
  int home = 0;  ///< The group in whose memory the caller has it.
  bool must_be_packed = false;
  Index charged_bytes = 0;  ///< Against the graph's memory.
  HostPool::Block block;
  bool is_borrowed = false;
  bool is_streamed = false;  ///< It crosses a device's link for one task.
  bool has_contents = false;
  bool is_reusable = false;  ///< Its handle has a home, and StarPU holds nothing for it but tasks.

  // The longest chains of tasks that end in its last write, and in any access.
  std::atomic<double> path_written = 0;
  std::atomic<double> path_used = 0;
  // For the trace.
  Index last_writer = -1;
  std::vector<Index> readers;
};

/// Workers touch only what is atomic or under the mutex. The rest belongs to the thread that builds the graph.
struct GraphState {
  SessionState* session = nullptr;
  Engine* engine = nullptr;
  GraphOptions options;
  Ranks ranks;
  Rank own_rank;
  int gpu_group = 0;  ///< That of `options.gpu`.
  GraphState* whole = nullptr;
  const Rehearsal* rehearsal = nullptr;
  /// Takes what the graph has measured, which the models then do not learn.
  std::function<void(const std::vector<Observation>&)> observer;
  Index next_tag = 0;
  Index end_of_tags = 0;

  Index max_tasks = 4096;
  Index max_bytes = 0;
  Index memory_bytes = 0;
  Index pending = 0;
  Index pending_messages = 0;
  Index next_id = 0;
  Index awaited_id = -1;
  Index bytes_held = 0;
  Index bytes_streaming = 0;  ///< The part of `bytes_held` in buffers.
  bool is_limited = false;
  // Borrowed tiles that a device may have written, and that it may hold a copy of.
  std::set<TileState*> away_from_home;
  std::set<TileState*> lent;
  bool gave_up = false;
  std::vector<HostPool::Block> stranded;  ///< Of a stuck graph, whose tasks keep it alive.
  std::optional<Engine::Awake> awake;
  Handles handles;
  Ledger ledger;
  Machine last_machine;

  std::atomic<bool> failed = false;
  std::atomic<double> seconds_to_come = 0;
  std::mutex mutex;
  RankRecord parts;
  std::condition_variable wake;
  std::vector<Task*> finished;
  std::size_t wake_at = 0;
  std::exception_ptr error;

  [[nodiscard]] Machine machine() const;
  /// The same, kept until the models change, since a thousand ranks take long to copy.
  const Machine& kept_machine();
  /// Some of its tasks will never end, so StarPU may still hold its tiles.
  [[nodiscard]] bool is_stuck() const { return gave_up || engine->lost_device; }

  // From workers.
  void fail(std::exception_ptr cause);
  void hand_back(Task* task);

  /// Counts a task or transfer as in flight, after waiting for room.
  void admit(Task& task);
  /// Collects finished tasks until `done()`, sleeping until `batch()` more have finished. Throws the first error.
  void wait_until(const std::function<bool()>& done, const std::function<Index()>& batch);
  /// Makes the remaining tasks do nothing, and waits for them as far as that can end.
  void cancel() noexcept;

 private:
  void collect(std::size_t batch);
};

/// Hands a task to StarPU.
void launch(GraphState& graph, std::unique_ptr<Task> task);
/// Null for one of StarPU's own.
Task* task_of(const starpu_task* task);
/// Nothing unless StarPU's own models are in use, and know.
std::optional<double> starpu_seconds(starpu_task* task, int worker);

}  // namespace startile::detail
