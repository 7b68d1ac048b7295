// A task graph is written as its sequential algorithm: make tiles, submit tasks on them, and wait. Dependencies follow
// from the order of submission and each parameter's access.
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

struct GraphOptions {
  Index memory_bytes = 0;  ///< This graph's share; by default, all of the session's.
  bool alone = false;      ///< On this rank only, whatever the others do.
  bool trace = false;
  std::function<void(double)> progress = {};  ///< Given the fraction done on this rank, while the graph waits.
  /// A graph that outlives this one, and whose `finish` then reports on what this one has finished too.
  Graph* part_of = nullptr;
  /// The index of one of the session's CUDA or HIP devices. The caller's arrays may then be in its memory, where they
  /// stay, and it does all the computing. Their contents must be ready. It needs `alone`.
  std::optional<int> gpu = {};
};

/// Among ready tasks, higher goes first.
struct Priority {
  int level = 0;
};

/// Keeps a task on one of its rank's groups of workers, for a job that has planned where its data will live.
struct Placement {
  int group = 0;
  int priority = 0;
};

/// A numbered set of transfers between ranks.
struct Channel {
  Index first_tag = 0;
  Index size = 0;
};

/// Each graph has its own tasks, first error and memory, so several can run at once. One thread uses it at a time.
/// Unless it is `alone`, making one is collective, and all ranks make theirs in the same order.
class Graph {
 public:
  explicit Graph(Session& session, GraphOptions options = {});
  Graph(const Graph&) = delete;
  Graph& operator=(const Graph&) = delete;
  /// Cancels what has not run.
  ~Graph();

  [[nodiscard]] const Ranks& ranks() const;
  [[nodiscard]] Machine machine() const;
  /// This rank's entry in it.
  [[nodiscard]] const Rank& own_rank() const;
  /// Whether this is the memory of the options' `gpu`, which only tasks can reach.
  [[nodiscard]] bool is_on_gpu(const void* memory) const;

  // Planning. These are collective.

  /// Rank 0 calls `make(machine)`, and all get its plan. Ranks that planned for themselves might disagree.
  template <class Make>
  auto plan(Make make) const {
    return ranks().from_root([&] { return make(machine()); });
  }
  /// Plans a grid of independent cells, and sets the forecast and the limits from it.
  Tiling tiling(const std::string& job, const TilingRequest& request);
  /// Adds a job to the prediction and the progress.
  void expect(const Forecast& forecast);
  /// Submission waits while this many tasks, or bytes of `buffer`, are in flight. Of several calls, the widest holds.
  void limit(Index tasks, Index bytes);

  // Tiles. Each is under 2 GiB, and may be empty.

  /// It takes memory only where tasks use it, so it can live its whole life on a device.
  template <class T>
  Tile<T> tile(const Shape& shape) {
    return {make_tile(Home::anywhere, {nullptr, shape}, sizeof(T)), shape};
  }
  /// The same, for tasks that are placed on this group. On the CPUs its memory is reused, which spares fresh pages.
  template <class T>
  Tile<T> tile_on(int group, const Shape& shape) {
    return {make_tile(group == 0 ? Home::host : Home::anywhere, {nullptr, shape}, sizeof(T)), shape};
  }
  /// For data that streams through the host, in reused and pinned memory.
  template <class T>
  Tile<T> buffer(const Shape& shape) {
    return {make_tile(Home::pool, {nullptr, shape}, sizeof(T)), shape};
  }
  /// The caller's memory, which nothing else may touch until `wait`. Tiles that are written must not overlap.
  template <class T>
  Tile<T> borrow(const View<T>& view) {
    void* memory = const_cast<std::remove_const_t<T>*>(view.data);
    return {make_tile(Home::caller, {memory, view.shape, view.row_stride, view.plane_stride}, sizeof(T)), view.shape};
  }
  /// The same for a result: what it holds now is never copied to a device, so tasks must write all of it.
  template <class T>
  Tile<T> overwrite(const View<T>& view) {
    return {make_tile(Home::caller_blank, {view.data, view.shape, view.row_stride, view.plane_stride}, sizeof(T)),
            view.shape};
  }
  /// The caller's memory that stays unchanged while the tile lives, so devices keep their copies across a `wait`.
  template <class T>
  Tile<const T> constant(const In<T>& view) {
    const detail::RawView raw{const_cast<T*>(view.data), view.shape, view.row_stride, view.plane_stride};
    return {make_tile(Home::caller_constant, raw, sizeof(T)), view.shape};
  }
  /// For a `Scratch` that only the accelerators' kernels use. A CPU's kernel must not touch it.
  template <class T>
  Tile<T> device_scratch(const Shape& shape) {
    const Shape own = has_accelerator() ? shape : Shape{};
    return {make_tile(Home::devices, {nullptr, own}, sizeof(T)), own};
  }
  /// A table that many tasks read. It is copied to each device once.
  template <class T>
  Tile<T> copy_of(std::span<const T> values) {
    const Shape shape{static_cast<Index>(values.size())};
    return {make_tile(Home::own_copy, {const_cast<T*>(values.data()), shape}, sizeof(T)), shape};
  }
  /// Counts memory that the job holds outside its tiles, for as long as the result lives.
  [[nodiscard]] std::shared_ptr<void> reserve(Index bytes);
  /// Starts a tile that is ready on its way to a group's memory, long before a task that needs it can run.
  template <class T>
  void prefetch(const Tile<T>& tile, int group) {
    start_copy(tile.state_, group);
  }
  /// No later task needs it: a borrowed tile starts for home, and devices may drop their copies.
  template <class T>
  void done_with(const Tile<T>& tile) {
    release(tile.state_);
  }

  // Tasks, which run on this rank.

  template <class C, class... Tiles>
  void submit(Priority priority, const typename C::Args& args, const Tiles&... tiles) {
    submit(std::make_unique<detail::CodeletTask<C>>(args, tiles...), load_of<C>(args), priority.level);
  }
  template <class C, class... Tiles>
  void submit(Placement placement, const typename C::Args& args, const Tiles&... tiles) {
    auto task = std::make_unique<detail::CodeletTask<C>>(args, tiles...);
    task->only_group = placement.group;
    submit(std::move(task), load_of<C>(args), placement.priority);
  }
  template <class C, class... Tiles>
  void submit(const typename C::Args& args, const Tiles&... tiles) {
    submit<C>(Priority{}, args, tiles...);
  }
  /// Reading or writing: `body` runs on a CPU worker, with a view of each tile, and may hold pointers. `name` picks
  /// the performance model. Tasks that share an InOut tile take turns, which suits a library that is not thread-safe.
  template <class... Views, class Body, class... Tiles>
  void io(const std::string& name, Priority priority, Body body, const Tiles&... tiles) {
    submit(std::make_unique<detail::IoTask<Body, Views...>>(std::move(body), tiles...),
           io_load(name, (bytes_of(tiles) + ...)), priority.level);
  }
  /// The same for a body that takes no tile, and reads these bytes of memory that no task writes.
  template <class Body>
  void scan(const std::string& name, Priority priority, Index bytes, Body body) {
    submit(std::make_unique<detail::IoTask<Body>>(std::move(body)), io_load(name, static_cast<double>(bytes)),
           priority.level);
  }
  /// Fills a tile with `body(Out<T>)`.
  template <class T, class Body>
  void read(const std::string& name, const Tile<T>& tile, Body body) {
    io<Out<T>>(name, {}, std::move(body), tile);
  }
  /// Hands a tile to `body(In<T>)`. It goes before other tasks, since it frees memory.
  template <class T, class Body>
  void write(const std::string& name, const Tile<T>& tile, Body body) {
    io<In<T>>(name, {1}, std::move(body), tile);
  }
  /// Waits for this tile alone, for a graph whose shape depends on its data.
  template <class T>
  std::vector<std::remove_const_t<T>> fetch(const Tile<T>& tile) {
    return fetch(std::vector{tile});
  }
  /// The same for several, whose values come one tile after another.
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

  /// A tile that only orders tasks: those that take it as `In<char>` run side by side, and as `InOut<char>` in turn.
  Tile<char> latch() { return copy_of(std::span<const char>("", 1)); }
  /// Waits for the tasks that took this latch, while the rest run on.
  void wait_for(const Tile<char>& latch) {
    io<InOut<char>>(
        "fetch", {1}, [](InOut<char>) {}, latch);
    wait_for_last();
  }

  /// Waits until a task has made this true. It is asked again whenever one ends.
  void wait_until(const std::function<bool()>& is_ready);

  // Transfers. They hold their tiles, so two ranks that are short of memory must submit theirs in the same order.

  /// Collective, but it exchanges nothing.
  Channel channel(Index size);
  template <class T>
  void send(const Tile<T>& tile, int to, const Channel& channel, Index index) {
    transfer({tile.state_, detail::Access::read}, to, channel, index);
  }
  template <class T>
  void receive(const Tile<T>& tile, int from, const Channel& channel, Index index) {
    transfer({tile.state_, detail::Access::write}, from, channel, index);
  }
  /// Gives every rank's tile the contents of rank 0's. Collective, as are the rest.
  template <class T>
  void broadcast(const Tile<T>& tile) {
    const Channel links = channel(ranks().size());
    const int me = ranks().rank();
    for (int step = 1; step < ranks().size(); step *= 2) {
      if (me < step && me + step < ranks().size()) send(tile, me + step, links, me + step);
      if (me >= step && me < 2 * step) receive(tile, me - step, links, me);
    }
  }
  /// Every rank's tile, on rank 0. They may differ in shape.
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
  /// Fills rank 0's `whole` with the boxes that the other ranks computed in theirs.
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
  /// Leaves the merge of all ranks' tiles in each. `Merge` takes (Args, InOut<T>, In<T>), in a fixed tree.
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

  // Ending.

  /// Waits for this rank's tasks, and brings borrowed tiles home. Throws the first error of any task.
  void wait();
  /// Calls `build`, then waits. If `build` throws, its tasks are cancelled first, so they may use the caller's locals.
  void run(const std::function<void()>& build);
  /// Waits on all ranks, refits the models, and reports on all that ran since the last call. Collective.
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
