/// @file
/// A task graph is written like a sequential program: make tiles, submit tasks on them, and wait. The runtime derives
/// the dependencies from the order of submission and from the access that each parameter declares.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <startile/runtime/codelet.hpp>
#include <startile/runtime/detail/session/rank_tree.hpp>
#include <startile/runtime/forecast.hpp>
#include <startile/runtime/run.hpp>
#include <startile/runtime/session.hpp>

namespace startile {

namespace detail {
struct GraphState;
class Calibration;
class Rehearsal;
}  // namespace detail

class Graph;

/// The settings of one Graph.
struct GraphOptions {
  Index memory_bytes = 0;  ///< The graph's bound on buffers on this rank. 0 means the session's bound.
  bool alone = false;      ///< Whether the graph runs on this rank only, whatever the other ranks do.
  bool trace = false;      ///< Whether to record every task in Run::trace.
  /// Called while the graph waits, with the fraction of this rank's work that is done, from 0 to 1.
  std::function<void(double)> progress = {};
  /// Another graph, whose finish() then also reports what this graph has finished. It must outlive this graph.
  Graph* part_of = nullptr;
  /// The index of one of the session's CUDA or HIP devices, which then does all the computing. The caller's arrays may
  /// be in that device's memory, where they stay. Their contents must be ready before a task is submitted. This option
  /// requires `alone`.
  std::optional<int> gpu = {};
};

/// The order among tasks that are ready to run: a higher level goes first.
struct Priority {
  int level = 0;
};

/// Keeps a task on one group of this rank's workers, for a job that has planned where its data will live.
struct Placement {
  int group = 0;     ///< An index into Rank::groups. 0 is the CPU workers.
  int priority = 0;  ///< Among ready tasks, a higher value goes first.
};

/// A numbered set of transfers between ranks. Graph::channel() makes one.
struct Channel {
  Index first_tag = 0;  ///< The message tag of transfer 0.
  Index size = 0;       ///< The number of transfers.
};

/// The tasks of one job, and the tiles that they use.
///
/// Each graph has its own tasks, errors and memory bound, so several graphs can run at once. Only one thread may use a
/// graph at a time. A call that is marked "collective" must be made by every rank of the graph, in the same order.
class Graph {
 public:
  /// Makes an empty graph on `session`, which must outlive it. Collective, unless `options.alone` is set.
  explicit Graph(Session& session, GraphOptions options = {});
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  /// Cancels the tasks that have not run.
  ~Graph();

  /// Returns the ranks that share this graph: only this process if the graph is `alone`.
  [[nodiscard]] const Ranks& ranks() const;
  /// Returns the workers of the graph's ranks, with the current performance models.
  [[nodiscard]] Machine machine() const;
  /// Returns this rank's entry in machine().
  [[nodiscard]] const Rank& own_rank() const;
  /// Returns whether `memory` lies on the device of GraphOptions::gpu, where only tasks can reach it. Throws InputError
  /// if it lies on another GPU.
  [[nodiscard]] bool is_on_gpu(const void* memory) const;

  /// Calls `make(machine())` on rank 0, and returns the result on every rank, so that all follow one plan. Collective.
  template <class Make>
  auto plan(Make make) const {
    return ranks().from_root([&] { return make(machine()); });
  }
  /// Returns the tiles for a grid of independent cells, and calls expect() and limit() to match them. `job` is the
  /// Forecast::job. Collective. Throws InputError if the ranks' grids differ in size.
  Tiling tiling(const std::string& job, const TilingRequest& request);
  /// Adds a job's forecast to the graph's predicted time and to the total for its progress. Collective.
  void expect(const Forecast& forecast);
  /// Makes submission wait while `tasks` tasks, or `bytes` bytes of buffer() tiles, are in flight. After several calls,
  /// the largest of each limit holds. Collective.
  void limit(Index tasks, Index bytes);

  /// Returns a new tile of `shape` elements, with undefined contents. The tile takes memory only where tasks use it, so
  /// it can stay on a device for its whole life.
  ///
  /// Every kind of tile must be under 2 GiB, and may be empty. Making a tile waits for memory to be freed, and throws
  /// InputError if the tile cannot fit in the graph's bound.
  template <class T>
  Tile<T> tile(const Shape& shape) {
    return {make_tile(Home::anywhere, {nullptr, shape}, sizeof(T)), shape};
  }
  /// Returns a new tile like tile(), for tasks that are placed on `group`, an index into Rank::groups. For the CPU
  /// workers (group 0) the tile reuses host memory, which avoids page faults.
  template <class T>
  Tile<T> tile_on(int group, const Shape& shape) {
    return {make_tile(group == 0 ? Home::host : Home::anywhere, {nullptr, shape}, sizeof(T)), shape};
  }
  /// Returns a new tile of `shape` elements in reused, pinned host memory, for data that streams through the host.
  template <class T>
  Tile<T> buffer(const Shape& shape) {
    return {make_tile(Home::pool, {nullptr, shape}, sizeof(T)), shape};
  }
  /// Returns a tile over the caller's memory, which nothing else may touch until wait() returns. Tiles that tasks write
  /// must not overlap.
  template <class T>
  Tile<T> borrow(const View<T>& view) {
    void* memory = const_cast<std::remove_const_t<T>*>(view.data);
    return {make_tile(Home::caller, {memory, view.shape, view.row_stride, view.plane_stride}, sizeof(T)), view.shape};
  }
  /// Returns a tile over the caller's memory, like borrow(), for a result. The present contents are never copied to a
  /// device, so tasks must write every element.
  template <class T>
  Tile<T> overwrite(const View<T>& view) {
    return {make_tile(Home::caller_blank, {view.data, view.shape, view.row_stride, view.plane_stride}, sizeof(T)),
            view.shape};
  }
  /// Returns a read-only tile over the caller's memory, which must not change while the tile lives. Devices keep their
  /// copies of the tile across a wait().
  template <class T>
  Tile<const T> constant(const In<T>& view) {
    const detail::RawView raw{const_cast<T*>(view.data), view.shape, view.row_stride, view.plane_stride};
    return {make_tile(Home::caller_constant, raw, sizeof(T)), view.shape};
  }
  /// Returns a tile of `shape` elements for a Scratch parameter that only accelerators' kernels use. A CPU kernel must
  /// not touch it. On a rank without an accelerator the tile is empty.
  template <class T>
  Tile<T> device_scratch(const Shape& shape) {
    const Shape own = has_accelerator() ? shape : Shape{};
    return {make_tile(Home::devices, {nullptr, own}, sizeof(T)), own};
  }
  /// Returns a one-row tile with a copy of `values`, for a table that many tasks read. Each device receives it once.
  template <class T>
  Tile<T> copy_of(std::span<const T> values) {
    const Shape shape{static_cast<Index>(values.size())};
    return {make_tile(Home::own_copy, {const_cast<T*>(values.data()), shape}, sizeof(T)), shape};
  }
  /// Counts `bytes` that the job holds outside its tiles against the graph's memory bound. Returns a token: the bytes
  /// count for as long as the token lives.
  [[nodiscard]] std::shared_ptr<void> reserve(Index bytes);
  /// Starts copying `tile` to the memory of `group`, an index into Rank::groups, long before a task that needs it can
  /// run. The tile must have contents, or a submitted task that writes it.
  template <class T>
  void prefetch(const Tile<T>& tile, int group) {
    start_copy(tile.state_, group);
  }
  /// Declares that no later task needs `tile`. A borrowed tile starts moving back to the caller's memory, and devices
  /// may drop their copies.
  template <class T>
  void done_with(const Tile<T>& tile) {
    release(tile.state_);
  }

  /// Submits a task of the codelet `C` on this rank. `args` is copied. `tiles` has a tile for each view in
  /// `C::Signature`, or a vector of tiles for a `Many`.
  template <class C, class... Tiles>
  void submit(Priority priority, const typename C::Args& args, const Tiles&... tiles) {
    submit(std::make_unique<detail::CodeletTask<C>>(args, tiles...), load_of<C>(args), priority.level);
  }
  /// Submits a task of the codelet `C` that only the workers of `placement.group` may run.
  template <class C, class... Tiles>
  void submit(Placement placement, const typename C::Args& args, const Tiles&... tiles) {
    auto task = std::make_unique<detail::CodeletTask<C>>(args, tiles...);
    task->only_group = placement.group;
    submit(std::move(task), load_of<C>(args), placement.priority);
  }
  /// Submits a task of the codelet `C` with priority 0.
  template <class C, class... Tiles>
  void submit(const typename C::Args& args, const Tiles&... tiles) {
    submit<C>(Priority{}, args, tiles...);
  }
  /// Submits a task that reads or writes outside the graph, such as in a file. A CPU worker calls `body` with a view of
  /// each tile, of the types `Views`. Unlike a codelet's arguments, `body` may hold pointers. `name` picks the
  /// performance model. Tasks that share an InOut tile take turns, which suits a library that is not thread-safe.
  template <class... Views, class Body, class... Tiles>
  void io(const std::string& name, Priority priority, Body body, const Tiles&... tiles) {
    submit(std::make_unique<detail::IoTask<Body, Views...>>(std::move(body), tiles...),
           io_load(name, (bytes_of(tiles) + ...)), priority.level);
  }
  /// Submits a task like io(), whose `body()` takes no tile and reads `bytes` bytes of memory that no task writes.
  template <class Body>
  void scan(const std::string& name, Priority priority, Index bytes, Body body) {
    submit(std::make_unique<detail::IoTask<Body>>(std::move(body)), io_load(name, static_cast<double>(bytes)),
           priority.level);
  }
  /// Submits an io() task that fills `tile` by calling `body(Out<T>)`.
  template <class T, class Body>
  void read(const std::string& name, const Tile<T>& tile, Body body) {
    io<Out<T>>(name, {}, std::move(body), tile);
  }
  /// Submits an io() task that hands `tile` to `body(In<T>)`. The task has priority 1, since it frees memory.
  template <class T, class Body>
  void write(const std::string& name, const Tile<T>& tile, Body body) {
    io<In<T>>(name, {1}, std::move(body), tile);
  }
  /// Waits for `tile` alone, and returns its elements with x fastest. Use it when later tasks depend on the values.
  template <class T>
  std::vector<std::remove_const_t<T>> fetch(const Tile<T>& tile) {
    return fetch(std::vector{tile});
  }
  /// Waits for `tiles` alone, and returns their elements, one tile after another.
  template <class T>
  std::vector<std::remove_const_t<T>> fetch(const std::vector<Tile<T>>& tiles) {
    Index count = 0;
    for (const Tile<T>& tile : tiles) count += tile.size();
    std::vector<std::remove_const_t<T>> values(count);
    const auto copy = [next = values.data()](const Many<In<T>>& views) mutable {
      for (const In<T>& view : views) {
        for (Index z = 0; z < view.shape.nz; ++z) {
          for (Index y = 0; y < view.shape.ny; ++y) next = std::copy_n(view.row(y, z), view.shape.nx, next);
        }
      }
    };
    io<Many<In<T>>>("fetch", {1}, copy, tiles);
    wait_for_last();
    return values;
  }

  /// Returns a tile whose only use is to order tasks. Tasks that take the latch as `In<char>` run side by side, and
  /// tasks that take it as `InOut<char>` take turns.
  Tile<char> latch() { return copy_of(std::span<const char>("", 1)); }
  /// Waits for the tasks that took `latch`, while the other tasks run on.
  void wait_for(const Tile<char>& latch) {
    io<InOut<char>>(
        "fetch", {1}, [](InOut<char>) {}, latch);
    wait_for_last();
  }

  /// Waits until `is_ready()` returns true, and calls it again whenever a task ends. Throws std::logic_error if it is
  /// still false when no task is left.
  void wait_until(const std::function<bool()>& is_ready);

  /// Returns a channel for `size` transfers between ranks. Collective, although the ranks exchange nothing.
  ///
  /// A transfer holds its tile until it ends, so two ranks that are short of memory must submit their transfers in the
  /// same order.
  Channel channel(Index size);
  /// Submits the sending of `tile` to `to`, which is another rank. That rank must call receive() with the same
  /// `channel` and `index`, which is from 0 to `channel.size - 1`.
  template <class T>
  void send(const Tile<T>& tile, int to, const Channel& channel, Index index) {
    transfer({tile.state_, detail::Access::read}, to, channel, index);
  }
  /// Submits the filling of `tile` with what the rank `from` sends under the same `channel` and `index`. Both tiles
  /// must have the same shape.
  template <class T>
  void receive(const Tile<T>& tile, int from, const Channel& channel, Index index) {
    transfer({tile.state_, detail::Access::write}, from, channel, index);
  }
  /// Gives every rank's `tile` the contents of rank 0's. All must have the same shape. Collective.
  template <class T>
  void broadcast(const Tile<T>& tile) {
    const Channel links = channel(ranks().size());
    const int me = ranks().rank();
    for (int step = 1; step < ranks().size(); step *= 2) {
      if (me < step && me + step < ranks().size()) send(tile, me + step, links, me + step);
      if (me >= step && me < 2 * step) receive(tile, me - step, links, me);
    }
  }
  /// Returns every rank's tile on rank 0, in the order of the ranks, and an empty vector elsewhere. The tiles may
  /// differ in shape. Collective.
  template <class T>
  std::vector<Tile<T>> gather(const Tile<T>& own) {
    const Channel links = channel(ranks().size());
    std::vector<Tile<T>> tiles;
    for (const Shape& shape : ranks().gather(own.shape())) {
      const auto from = static_cast<int>(tiles.size());
      tiles.push_back(from == 0 ? own : tile<T>(shape));
      if (from != 0) receive(tiles.back(), from, links, from);
    }
    if (!ranks().is_root()) send(own, 0, links, ranks().rank());
    return tiles;
  }
  /// Waits for this rank's tasks, and then submits transfers that fill rank 0's `whole` with the boxes that the other
  /// ranks computed in theirs. `whole` has `tiling.nx` by `tiling.ny` cells in each plane. Collective.
  template <class T>
  void gather(const Tiling& tiling, const View<T>& whole) {
    wait();  // New tiles over the same memory would not wait for the tasks that write it.
    const Channel links = channel(tiling.nx * tiling.ny);
    for (int from = 1; from < ranks().size(); ++from) {
      if (!ranks().is_root() && from != ranks().rank()) continue;
      tiling.for_each(from, [&](const Box& box) {
        const Index index = box.y * tiling.nx + box.x;
        const Tile<T> part = borrow(whole.part(box));
        ranks().is_root() ? receive(part, from, links, index) : send(part, 0, links, index);
      });
    }
  }
  /// Merges all ranks' tiles, which must have the same shape, and leaves the result in each. `Merge` is a codelet that
  /// takes `(Args, InOut<T>, In<T>)`. The merges follow a fixed tree. Collective.
  template <class Merge, class T>
  void all_reduce(const typename Merge::Args& args, const Tile<T>& own) {
    const Channel links = channel(ranks().size());
    const int me = ranks().rank();
    const auto take = [&](int from) {
      const Tile<T> theirs = tile<T>(own.shape());
      receive(theirs, from, links, from);
      submit<Merge>(args, own, theirs);
    };
    detail::merge_up(me, ranks().size(), take, [&](int to) { send(own, to, links, me); });
    broadcast(own);
  }

  /// Waits for this rank's tasks, and brings borrowed tiles back to the caller's memory. Throws the first error that
  /// any task threw.
  void wait();
  /// Calls `build`, which submits tasks, and then waits. If `build` throws, the tasks are cancelled before the
  /// exception leaves this function, so they may use the caller's local variables.
  void run(const std::function<void()>& build);
  /// Waits on all ranks, and refits the performance models. Returns the measurements of all that ran since the last
  /// call. Collective.
  Run finish();

 private:
  friend class detail::Calibration;
  friend class detail::Rehearsal;
  enum class Home { anywhere, devices, host, pool, caller, caller_blank, caller_constant, own_copy };

  template <class T>
  static double bytes_of(const Tile<T>& tile) {
    return static_cast<double>(tile.size() * static_cast<Index>(sizeof(T)));
  }
  template <class T>
  static double bytes_of(const std::vector<Tile<T>>& tiles) {
    double bytes = 0;
    for (const Tile<T>& tile : tiles) bytes += bytes_of(tile);
    return bytes;
  }
  [[nodiscard]] bool has_accelerator() const;
  void make_room(Index bytes, bool is_streamed);
  std::shared_ptr<detail::TileState> make_tile(Home home, detail::RawView view, Index element_bytes);
  void release(const std::shared_ptr<detail::TileState>& tile);
  void start_copy(const std::shared_ptr<detail::TileState>& tile, int group);
  void submit(std::unique_ptr<detail::Task> task, Load load, int priority);
  void transfer(detail::Operand operand, int peer, const Channel& channel, Index index);
  void wait_for_last();

  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace startile
