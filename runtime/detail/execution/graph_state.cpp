// Waiting, and the bounds on what is in flight.
#include <startile/runtime/detail/execution/graph_state.hpp>
#include <startile/runtime/detail/scheduling/rehearsal.hpp>
#include <startile/runtime/detail/system/environment.hpp>

namespace startile::detail {

TileState::~TileState() {
  const bool is_away = graph->away_from_home.erase(this) > 0;
  graph->lent.erase(this);
  graph->bytes_held -= charged_bytes;
  if (is_streamed) graph->bytes_streaming -= charged_bytes;
  if (graph->is_stuck()) {
    graph->stranded.push_back(std::move(block));
    return;
  }
  if (handle != nullptr && !(is_reusable && graph->handles.keep(handle))) {
    const Engine::Awake awake(*graph->engine);
    is_away ? starpu_data_unregister(handle) : starpu_data_unregister_no_coherency(handle);
  }
  if (block.memory) graph->session->pool->give(std::move(block));
}

Machine GraphState::machine() const {
  if (rehearsal != nullptr) return rehearsal->machine;
  if (options.alone) return {{own_rank}, session->models()};
  Machine machine = session->snapshot();
  for (Rank& rank : machine.ranks) {
    if (options.memory_bytes > 0) rank.memory_bytes = std::min(rank.memory_bytes, options.memory_bytes);
  }
  return machine;
}

const Machine& GraphState::kept_machine() {
  if (last_machine.models != (rehearsal != nullptr ? rehearsal->machine.models : session->models()))
    last_machine = machine();
  return last_machine;
}

void GraphState::fail(std::exception_ptr cause) {
  const std::lock_guard lock(mutex);
  if (!error) error = std::move(cause);
  failed = true;
  wake.notify_one();
}

void GraphState::hand_back(Task* task) {
  const std::lock_guard lock(mutex);
  finished.push_back(task);
  if (finished.size() == wake_at) wake.notify_one();
}

void GraphState::admit(Task& task) {
  // Waking for every task would cost more than a small task does.
  const Index resume_at = max_tasks - std::max<Index>(1, max_tasks / 4);
  // Messages do not count, since a rank may post all its receives before the sends that its neighbours wait for.
  const auto tasks = [&] { return pending - pending_messages; };
  if ((tasks() >= max_tasks && !task.is_message) || failed) {
    wait_until([&] { return tasks() <= resume_at; }, [&] { return tasks() - resume_at; });
  }
  if (!awake) awake.emplace(*engine);
  if (ledger.first_submission == 0) ledger.first_submission = now();
  task.id = next_id++;
  ++pending;
}

void GraphState::collect(std::size_t batch) {
  std::vector<Task*> tasks;
  {
    std::unique_lock lock(mutex);
    wake_at = batch;
    const bool had_failed = failed;
    wake.wait_for(lock, std::chrono::milliseconds(100),
                  [&] { return finished.size() >= batch || failed != had_failed; });
    wake_at = 0;
    tasks.swap(finished);
  }
  for (Task* done : tasks) {
    const std::unique_ptr<Task> task(done);
    --pending;
    if (task->id == awaited_id) awaited_id = -1;
    if (task->is_message) --pending_messages;
    if (!failed) account(*this, *task);
  }
  if (tasks.empty()) engine->check_devices();
}

void GraphState::wait_until(const std::function<bool()>& done, const std::function<Index()>& batch) {
  while (!failed && !done()) {
    try {
      collect(std::max<Index>(1, batch()));
      if (options.progress && ledger.work_expected > 0)
        options.progress(std::min(1.0, ledger.work_done / ledger.work_expected));
    } catch (...) {
      fail(std::current_exception());
    }
  }
  if (!failed) return;
  cancel();
  const std::lock_guard lock(mutex);
  std::rethrow_exception(error ? error : std::make_exception_ptr(std::logic_error("the graph was cancelled")));
}

void GraphState::cancel() noexcept {
  failed = true;
  // A message whose other rank has failed never arrives.
  const double deadline = now() + 1;
  try {
    while (pending > 0 && !is_stuck()) {
      collect(pending);
      gave_up = pending_messages > 0 && now() > deadline;
    }
  } catch (...) {
    gave_up = true;
  }
  away_from_home.clear();
  if (is_stuck()) {
    engine->cannot_shut_down = true;
  } else {
    handles.close();
  }
  awake.reset();
}

}  // namespace startile::detail
