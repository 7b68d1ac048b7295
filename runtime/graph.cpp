#include <fmt/format.h>
#include <starpu_mpi.h>

#include <cstring>
#include <startile/runtime/detail/execution/graph_state.hpp>
#include <startile/runtime/detail/scheduling/time_estimate.hpp>
#include <startile/runtime/detail/session/communicator.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile {

using namespace detail;

namespace {

constexpr Index max_tile_bytes = (Index{1} << 31) - 1;  // MPI counts in ints.
constexpr int tag_bits = 44;                            // For each graph.

/// Counts a transfer of one tile as in flight. It ends with `end_transfer`.
Task* begin_transfer(GraphState& graph, Operand operand, bool is_message = false) {
  auto transfer = std::make_unique<Task>();
  transfer->is_message = is_message;
  transfer->operands = {std::move(operand)};
  graph.admit(*transfer);
  return transfer.release();
}

void end_transfer(void* argument) {
  auto* transfer = static_cast<Task*>(argument);
  transfer->end = now();
  transfer->operands[0].tile->graph->hand_back(transfer);
}

void release_and_end(void* transfer) {
  starpu_data_release_on_node(static_cast<Task*>(transfer)->operands[0].tile->handle,
                              static_cast<Task*>(transfer)->node);
  end_transfer(transfer);
}

void bring_to(GraphState& graph, const std::shared_ptr<TileState>& tile, int group) {
  const int node = graph.engine->node_of(group);
  Task* transfer = begin_transfer(graph, {tile, Access::read});
  transfer->node = node;
  starpu_data_acquire_on_node_cb(tile->handle, node, STARPU_R, release_and_end, transfer);
}

void bring_home(GraphState& graph, const std::shared_ptr<TileState>& tile) {
  if (graph.away_from_home.erase(tile.get()) > 0) bring_to(graph, tile, tile->home);
}

/// Returns that device's group.
int keep_to_gpu(Rank& rank, int index) {
  const auto is_it = [&](const WorkerGroup& group) { return group.kind == gpu::kind() && group.index == index; };
  const auto found = std::ranges::find_if(rank.groups, is_it);
  if (found == rank.groups.end()) {
    throw InputError(fmt::format("the arrays are on {}:{}, which is not among the `--devices`",
                                 gpu::kind() ? kind_name(*gpu::kind()) : "GPU", index));
  }
  for (WorkerGroup& group : rank.groups) group.computes = is_it(group);
  return narrow(found - rank.groups.begin());
}

/// A GPU's kernels count on dense tiles, and load whole vectors.
bool suits_kernels(const RawView& view) {
  constexpr std::uintptr_t alignment = 32;
  const Shape& shape = view.shape;
  return reinterpret_cast<std::uintptr_t>(view.memory) % alignment == 0 &&
         (shape.ny == 1 || view.row_stride == shape.nx) && (shape.nz == 1 || view.plane_stride == shape.nx * shape.ny);
}

}  // namespace

Graph::Graph(Session& session, GraphOptions options) : state_(std::make_shared<GraphState>()) {
  GraphState& graph = *state_;
  graph.session = session.state_.get();
  graph.engine = &*graph.session->engine;
  graph.options = std::move(options);
  if (!graph.options.alone) {
    graph.ranks = session.ranks().duplicate();
    const std::lock_guard lock(graph.session->mutex);
    graph.next_tag = (graph.session->graphs_made++ % (Index{1} << (62 - tag_bits))) << tag_bits;
  }
  graph.end_of_tags = graph.next_tag + (Index{1} << tag_bits);
  graph.whole = graph.options.part_of != nullptr ? graph.options.part_of->state_.get() : nullptr;
  graph.options.trace = graph.options.trace || (graph.whole != nullptr && graph.whole->options.trace);
  Rank& own = graph.own_rank = graph.session->machine.ranks[session.ranks().rank()];
  if (graph.options.memory_bytes > 0) own.memory_bytes = std::min(own.memory_bytes, graph.options.memory_bytes);
  graph.max_bytes = graph.memory_bytes = own.memory_bytes;
  if (!graph.options.gpu) return;
  if (!graph.options.alone) throw InputError("a graph with a `gpu` must be `alone`");
  graph.gpu_group = keep_to_gpu(own, *graph.options.gpu);
}

Graph::~Graph() { state_->cancel(); }

const Ranks& Graph::ranks() const { return state_->ranks; }

Machine Graph::machine() const { return state_->machine(); }

const Rank& Graph::own_rank() const { return state_->own_rank; }

bool Graph::is_on_gpu(const void* memory) const {
  if (state_->gpu_group == 0) return false;
  std::optional<int> device;
  gpu::on_device(*state_->options.gpu, [&] { device = gpu::device_of(memory); });
  if (device && device != state_->options.gpu) throw InputError("the arrays are on several GPUs, and must be on one");
  return device.has_value();
}

Tiling Graph::tiling(const std::string& job, const TilingRequest& request) {
  Tiling tiling = ranks().from_root([&] { return plan_tiling(state_->kept_machine(), request); });
  ranks().together([&] {
    if (tiling.nx != request.nx || tiling.ny != request.ny)
      throw InputError("the ranks were given jobs of different sizes");
  });
  const Share& own = tiling.shares[ranks().rank()];
  expect(forecast_of(job, request, tiling, ranks().rank()));
  limit(own.tasks_in_flight, own.bytes_in_flight);
  return tiling;
}

void Graph::expect(const Forecast& forecast) {
  Ledger& ledger = state_->ledger;
  Forecast own = forecast;
  if (state_->gpu_group > 0) own.job += "_on_gpu";  // Its model makes up for the copies that are not needed.
  ledger.forecast.add(own);
  for (const Load& load : forecast.loads) ledger.work_expected += load.is_io ? 0 : load.work[0] * forecast.own_fraction;
  const Machine& all = state_->kept_machine();
  const std::string& policy = ranks().size() > 1 ? state_->session->first_scheduler : state_->engine->scheduler;
  ledger.predicted = JobModel(all, ledger.forecast, policy).seconds(all);
}

void Graph::limit(Index tasks, Index bytes) {
  GraphState& graph = *state_;
  if (!std::exchange(graph.is_limited, true)) graph.max_tasks = graph.max_bytes = 0;
  graph.max_tasks = std::max({graph.max_tasks, tasks, Index{1}});
  graph.max_bytes = std::max(graph.max_bytes, bytes);
}

bool Graph::has_accelerator() const { return own_rank().groups.size() > 1; }

void Graph::make_room(Index bytes, bool is_streamed) {
  GraphState& graph = *state_;
  const auto fits = [&] { return graph.bytes_held + bytes <= graph.memory_bytes; };
  const auto has_room = [&] { return fits() && (!is_streamed || graph.bytes_streaming + bytes <= graph.max_bytes); };
  if (has_room()) return;
  graph.wait_until([&] { return graph.pending == 0 || has_room(); }, [] { return 1; });
  if (fits()) return;
  throw InputError(fmt::format("this job needs more than {} MiB of buffers: raise --memory", graph.memory_bytes >> 20));
}

std::shared_ptr<void> Graph::reserve(Index bytes) {
  make_room(bytes, false);
  const auto count = [graph = state_](Index change) {
    graph->bytes_held += change;
    graph->session->pool->leave_room(change);
  };
  count(bytes);
  return {nullptr, [count, bytes](void*) { count(-bytes); }};
}

std::shared_ptr<TileState> Graph::make_tile(Home home, RawView view, Index element_bytes) {
  GraphState& graph = *state_;
  const Shape& shape = view.shape;
  const double size = static_cast<double>(shape.nx) * static_cast<double>(shape.ny) * static_cast<double>(shape.nz);
  if (std::min({shape.nx, shape.ny, shape.nz}) < 0 || size * static_cast<double>(element_bytes) > max_tile_bytes) {
    throw InputError(fmt::format("a tile of {} x {} x {} is not under 2 GiB", shape.nx, shape.ny, shape.nz));
  }
  const Index bytes = shape.size() * element_bytes;
  const bool is_borrowed = home == Home::caller || home == Home::caller_blank;
  const bool is_callers = is_borrowed || home == Home::caller_constant;
  const bool is_charged = !is_callers && home != Home::own_copy;
  if (is_charged) make_room(bytes, home == Home::pool);

  auto tile = std::make_shared<TileState>();
  tile->graph = state_;
  tile->shape = shape;
  tile->bytes = bytes;
  tile->element_bytes = element_bytes;
  tile->home = is_callers && bytes > 0 && is_on_gpu(view.memory) ? graph.gpu_group : 0;
  tile->must_be_packed = tile->home > 0 && !suits_kernels(view);
  tile->is_borrowed = is_borrowed;
  tile->is_streamed = (is_borrowed && tile->home == 0) || home == Home::pool;
  tile->has_contents = home == Home::caller || home == Home::caller_constant || home == Home::own_copy || bytes == 0;
  if (bytes == 0) return tile;
  if (home != Home::anywhere && home != Home::devices && !is_callers) {
    // Buffers come and go in all sizes, so they may take a much larger block, but not so that a job runs short. Other
    // tiles may stay, so they get a larger block only while memory is plentiful.
    const bool is_plentiful = 8 * (graph.bytes_held + 2 * bytes) < graph.memory_bytes;
    const Index spare = std::clamp<Index>((graph.memory_bytes / 4 - graph.bytes_held) / bytes, 1, 8);
    tile->block = graph.session->pool->take(bytes, home == Home::pool ? spare : is_plentiful ? 2 : 1);
    if (home == Home::own_copy) std::memcpy(tile->block.memory.get(), view.memory, bytes);
    view.memory = tile->block.memory.get();
  }
  if (!is_callers) view = dense(view.memory, shape);
  tile->charged_bytes = is_charged ? std::max(bytes, tile->block.bytes) : 0;
  graph.bytes_held += tile->charged_bytes;
  if (home == Home::pool) graph.bytes_streaming += tile->charged_bytes;
  tile->handle = graph.handles.make(view, element_bytes, home == Home::devices, graph.engine->node_of(tile->home));
  tile->is_reusable = view.memory != nullptr && tile->home == 0;
  return tile;
}

void Graph::release(const std::shared_ptr<TileState>& tile) {
  if (!tile || tile->handle == nullptr || !has_accelerator()) return;
  if (tile->is_borrowed) {
    bring_home(*state_, tile);
  } else if (tile->has_contents && tile->home == 0) {
    if (!state_->awake) state_->awake.emplace(*state_->engine);
    tile->is_reusable = false;
    starpu_data_wont_use(tile->handle);
  }
}

void Graph::start_copy(const std::shared_ptr<TileState>& tile, int group) {
  GraphState& graph = *state_;
  if (group == 0 || group == tile->home || tile->handle == nullptr || graph.rehearsal != nullptr) return;
  if (!tile->has_contents) throw std::logic_error("a prefetch needs a tile with contents");
  tile->is_reusable = false;
  if (tile->is_borrowed) graph.lent.insert(tile.get());
  bring_to(graph, tile, group);
}

void Graph::submit(std::unique_ptr<Task> task, Load load, int priority) {
  task->load = std::move(load);
  task->priority = priority;
  for (std::size_t n = 0, given = task->operands.size(); n < given && !task->load.is_io; ++n) {
    const std::shared_ptr<TileState> tile = task->operands[n].tile;
    if (!tile || !tile->must_be_packed) continue;
    task->packed.push_back(n);
    task->operands.push_back({make_tile(Home::devices, {nullptr, tile->shape}, tile->element_bytes), Access::scratch});
  }
  launch(*state_, std::move(task));
}

Channel Graph::channel(Index size) {
  GraphState& graph = *state_;
  if (size > graph.end_of_tags - graph.next_tag) throw std::logic_error("a graph has run out of message tags");
  return {std::exchange(graph.next_tag, graph.next_tag + size), size};
}

void Graph::transfer(Operand operand, int peer, const Channel& channel, Index index) {
  GraphState& graph = *state_;
  const bool is_send = operand.access == Access::read;
  if (peer < 0 || peer >= ranks().size() || peer == ranks().rank() || index < 0 || index >= channel.size ||
      !operand.tile || (is_send && !operand.tile->has_contents)) {
    throw std::logic_error("a transfer needs another rank, an index in its channel, and a tile to carry");
  }
  TileState& tile = *operand.tile;
  tile.has_contents = true;
  tile.is_reusable = false;
  if (tile.handle == nullptr) return;
  Task* transfer = begin_transfer(graph, std::move(operand), true);
  ++graph.pending_messages;
  if (is_send) graph.ledger.bytes_sent += tile.bytes;
  if (graph.rehearsal != nullptr) {
    starpu_data_acquire_cb(tile.handle, is_send ? STARPU_R : STARPU_W, release_and_end, transfer);
    return;
  }
  const auto post = is_send ? starpu_mpi_isend_detached : starpu_mpi_irecv_detached;
  if (post(tile.handle, peer, channel.first_tag + index, graph.engine->tile_ranks.communicator().handle, end_transfer,
           transfer) != 0) {
    throw MachineError(fmt::format("a transfer with rank {} failed", peer));
  }
}

void Graph::wait_for_last() {
  state_->awaited_id = state_->next_id - 1;
  wait_until([&] { return state_->awaited_id < 0; });
}

void Graph::wait_until(const std::function<bool()>& is_ready) {
  state_->wait_until([&] { return state_->pending == 0 || is_ready(); }, [] { return 1; });
  if (!is_ready()) throw std::logic_error("a graph waits for something that none of its tasks does");
}

void Graph::wait() {
  GraphState& graph = *state_;
  graph.seconds_to_come = 0;
  while (!graph.away_from_home.empty()) bring_home(graph, (*graph.away_from_home.begin())->shared_from_this());
  graph.wait_until([&] { return graph.pending == 0; }, [&] { return graph.pending; });
  // The caller may now change what it lent, so no device may keep a copy.
  for (const TileState* tile : std::exchange(graph.lent, {})) {
    const int home = graph.engine->node_of(tile->home);
    starpu_data_acquire_on_node(tile->handle, home, STARPU_RW);
    starpu_data_release_on_node(tile->handle, home);
  }
  graph.awake.reset();
}

void Graph::run(const std::function<void()>& build) {
  try {
    build();
  } catch (...) {
    state_->cancel();
    throw;
  }
  wait();
}

Run Graph::finish() {
  wait();
  ranks().barrier();
  return summarize(*state_);
}

}  // namespace startile
