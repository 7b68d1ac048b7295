// Checks a task, settles which workers may take it, and submits it to StarPU.
#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <startile/runtime/detail/execution/execute.hpp>
#include <startile/runtime/detail/scheduling/scheduler.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail {

namespace {

Tally& tally_for(GraphState& graph, const Load& load) {
  const std::string key = load.model.codelet + ' ' + load.model.variant + ' ' + load.fpga_kernel;
  if (const auto at = graph.ledger.tallies.find(key); at != graph.ledger.tallies.end()) return at->second;

  const std::shared_ptr<const Models> models = graph.session->models();
  const Rank& rank = graph.own_rank;
  Tally tally{.graph = &graph,
              .codelet = &graph.engine->codelet(key, [&](Codelet& codelet) { describe(codelet, load, *graph.engine); }),
              .predictors = std::vector<Predictor>(rank.groups.size()),
              .total = load.times(0),
              .by_group = std::vector<GroupTally>(rank.groups.size())};
  for (std::size_t g = 0; g < rank.groups.size(); ++g) {
    if (rank.takes(g, load)) tally.groups |= 1U << g;
    tally.predictors[g].kernel = models->find(load.model, rank.groups[g]);
    if (g == 0) continue;
    tally.predictors[g].up = models->find(link_up(), rank.groups[g]);
    tally.predictors[g].down = models->find(link_down(), rank.groups[g]);
  }
  if (tally.groups == 0) throw InputError(fmt::format("no worker can run {}: see --devices", load.model.codelet));
  return graph.ledger.tallies.emplace(key, std::move(tally)).first->second;
}

/// StarPU would wait for ever to find room on a device for a task that is too large.
unsigned groups_with_room(const Task& task, const GraphState& graph, unsigned groups) {
  const Rank& rank = graph.own_rank;
  for (std::size_t g = 1; g < rank.groups.size(); ++g) {
    if ((groups >> g & 1U) == 0) continue;
    Index bytes = 0;
    Index largest = 0;
    for (const Operand& operand : task.operands) {
      const Index own = operand.tile->home == static_cast<int>(g) ? 0 : size_class(operand.tile->bytes);
      bytes += own;
      largest = std::max(largest, own);
    }
    Index room = rank.groups[g].memory_bytes / 10 * 8;
    const Index for_one =
        std::ranges::find(graph.engine->workers, static_cast<int>(g), &WorkerSlot::group)->largest_tile_bytes;
    if (largest > for_one) bytes = largest, room = for_one;
    if (bytes > room) groups &= ~(1U << g);
    if (groups != 0) continue;
    throw MachineError(fmt::format("a task of {} needs {} MiB, and {} has room for {}: use `--devices cpu`",
                                   task.load.model.codelet, in_mib(bytes), rank.groups[g].name, room >> 20));
  }
  return groups;
}

/// Whatever the policy, a slow worker must not take a tile that would outlast the whole run.
unsigned groups_in_time(const Task& task, unsigned able, double horizon) {
  const Tally& tally = *task.tally;
  if (horizon == 0 || tally.predictors.size() == 1) return able;
  const auto takes = [&](std::size_t g) { return (able >> g & 1U) != 0; };
  double fastest = HUGE_VAL;
  for (std::size_t g = 0; g < tally.predictors.size(); ++g) {
    if (takes(g)) fastest = std::min(fastest, tally.predictors[g].seconds(task.load));
  }
  unsigned groups = 0;
  for (std::size_t g = 0; g < tally.predictors.size(); ++g) {
    if (takes(g) && tally.predictors[g].seconds(task.load) <= std::max(horizon, 2 * fastest)) groups |= 1U << g;
  }
  return groups;
}

void note_predecessors(Task& task) {
  std::set<Index> before;
  for (const Operand& operand : task.operands) {
    TileState& tile = *operand.tile;
    if (operand.access == Access::scratch) continue;
    before.insert(tile.last_writer);
    if (writes(operand.access)) {
      before.insert(tile.readers.begin(), tile.readers.end());
      tile.readers.clear();
      tile.last_writer = task.id;
    } else {
      tile.readers.push_back(task.id);
    }
  }
  before.erase(-1);
  before.erase(task.id);
  task.predecessors.assign(before.begin(), before.end());
}

starpu_task* make_starpu_task(Task& task) {
  starpu_task* made = starpu_task_create();
  made->cl = &task.tally->codelet->starpu;
  made->priority = std::clamp(task.priority, starpu_sched_get_min_priority(), starpu_sched_get_max_priority());
  attach(task, *made);
  const std::size_t count = task.operands.size();
  if (count > STARPU_NMAXBUFS) {  // StarPU frees these.
    made->dyn_handles = static_cast<starpu_data_handle_t*>(std::calloc(count, sizeof(void*)));
    made->dyn_modes = static_cast<starpu_data_access_mode*>(std::calloc(count, sizeof(starpu_data_access_mode)));
  }
  made->nbuffers = 0;
  for (const Operand& operand : task.operands) {
    if (operand.tile->handle == nullptr) continue;
    constexpr std::array modes{STARPU_R, STARPU_W, STARPU_RW, STARPU_SCRATCH};
    STARPU_TASK_SET_HANDLE(made, operand.tile->handle, made->nbuffers);
    STARPU_TASK_SET_MODE(made, modes.at(static_cast<std::size_t>(operand.access)), made->nbuffers);
    ++made->nbuffers;
  }
  return made;
}

}  // namespace

void launch(GraphState& graph, std::unique_ptr<Task> task) {
  for (Operand& operand : task->operands) {
    if (!operand.tile || operand.tile->graph.get() != &graph) {
      throw std::logic_error(task->load.model.codelet + " is given a tile that is not of this graph and rank");
    }
    const TileState& tile = *operand.tile;
    if (operand.access == Access::part) operand.access = tile.has_contents ? Access::update : Access::write;
    if (reads(operand.access) && !tile.has_contents) {
      throw std::logic_error(task->load.model.codelet + " reads a tile that nothing has written");
    }
    if (operand.access == Access::scratch && (tile.is_streamed || tile.block.memory)) {
      throw std::logic_error(task->load.model.codelet + " is given workspace that is not from Graph::tile");
    }
    if (tile.is_streamed && reads(operand.access)) task->load.bytes_up += static_cast<double>(tile.bytes);
    if (tile.is_streamed && writes(operand.access)) task->load.bytes_down += static_cast<double>(tile.bytes);
  }
  task->tally = &tally_for(graph, task->load);
  if (task->only_group >= 0 && (task->tally->groups >> task->only_group & 1U) == 0) {
    throw std::logic_error(task->load.model.codelet + " is placed on workers that do not take it");
  }
  const unsigned wanted = task->only_group >= 0 ? 1U << task->only_group : task->tally->groups;
  task->groups = graph.rehearsal != nullptr
                     ? 1
                     : groups_in_time(*task, groups_with_room(*task, graph, wanted), graph.ledger.predicted);
  graph.admit(*task);
  static std::atomic<Index> submitted = 0;
  task->number = submitted++;
  if (Ledger& ledger = graph.ledger; !task->load.is_io && ledger.work_expected > 0) {
    ledger.work_submitted += task->load.work[0];
    graph.seconds_to_come = ledger.predicted * std::max(0.0, 1 - ledger.work_submitted / ledger.work_expected);
  }
  if (graph.options.trace) note_predecessors(*task);
  for (const Operand& operand : task->operands) {
    TileState& tile = *operand.tile;
    tile.has_contents = tile.has_contents || writes(operand.access);
    if (!tile.is_borrowed || tile.handle == nullptr || task->groups == 1U << tile.home) continue;
    graph.lent.insert(&tile);
    if (writes(operand.access)) graph.away_from_home.insert(&tile);
  }

  tell_policy_of_submission(*task);
  starpu_task* made = make_starpu_task(*task);
  if (const int status = starpu_task_submit(made); status != 0) {
    --graph.pending;
    made->destroy = 0;
    starpu_task_destroy(made);
    throw MachineError(fmt::format("StarPU refuses {}: {}", task->load.model.codelet, std::strerror(-status)));
  }
  static_cast<void>(task.release());  // It comes back through `hand_back`.
}

}  // namespace startile::detail
