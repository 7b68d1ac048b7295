// The graph for snapshots. All their values are laid end to end: sweep after sweep, and within one block after block.
// The planner cuts that line for ranks and workers, so a rank gets whole files where there are enough.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/codelets/fields/partials.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/feeding.hpp>

namespace startile::fields {

using namespace detail;

namespace {

using Sweeps = std::vector<std::shared_ptr<const Sweep>>;

/// `results` are made blank, and the sweeps point into them.
Sweeps sweeps_for(const std::vector<Snapshot>& snapshots, const Request& request, std::vector<Result>& results) {
  results.resize(snapshots.size());
  Sweeps sweeps;
  Index result_bytes = 0;
  for (std::size_t n = 0; n < snapshots.size(); ++n) {
    const Snapshot& snapshot = snapshots[n];
    if (snapshot.fields.size() != snapshot.grid.fields.size() || std::ranges::count(snapshot.fields, nullptr) > 0)
      throw InputError(snapshot.grid.name + " needs a field for each of its names");
    Passes all = passes_for(request, snapshot.grid, false);
    check_result_bytes(result_bytes += all.result_bytes);
    results[n] = std::move(all.blank);
    for (Pass& pass : all.passes) sweeps.push_back(std::make_shared<Sweep>(snapshot, std::move(pass), results[n]));
  }
  return sweeps;
}

bool needs_second_pass(const Request& request) { return request.histogram.bins > 0 && !request.histogram.range; }

Sweeps counting_sweeps(Sweeps sweeps, const Request& request) {
  for (std::shared_ptr<const Sweep>& sweep : sweeps) {
    Sweep second = *sweep;
    second.pass = counting(sweep->pass, request.histogram.bins);
    sweep = std::make_shared<const Sweep>(std::move(second));
  }
  return sweeps;
}

/// The first computes, and the second, if there is one, reads.
std::vector<Load> summed_loads(const Sweeps& sweeps, bool on_cores_alone) {
  std::vector<Load> sums;
  for (const std::shared_ptr<const Sweep>& sweep : sweeps) {
    const std::vector<Load> own = sweep->loads(on_cores_alone);
    for (std::size_t n = 0; n < own.size(); ++n) {
      if (n == sums.size()) sums.push_back(own[n].times(0));
      sums[n].add(own[n]);
    }
  }
  return sums;
}

/// A sweep's stretch of the line, which is counted in bytes. Its blocks take equal lengths.
struct Stretch {
  std::shared_ptr<const Sweep> sweep;
  Bricks blocks;
  Index begin;
  Index block_length;

  [[nodiscard]] Index end() const { return begin + blocks.count() * block_length; }
};

std::vector<Stretch> line_of(const Sweeps& sweeps) {
  std::vector<Stretch> line;
  for (const std::shared_ptr<const Sweep>& sweep : sweeps) {
    const Bricks blocks(sweep->result->box, Grain{sweep->block}, sweep->order);
    line.push_back({sweep, blocks, line.empty() ? 0 : line.back().end(),
                    ceil_div(sweep->result->box.cells() * sweep->cell_bytes, blocks.count())});
    if (line.back().end() > Index{1} << 53) throw InputError("the snapshots hold more than 8 PiB");
  }
  return line;
}

Index sheet_bytes(const Sweep& sweep) { return 8 * words_in(sweep.pass.recipe->sheet(sweep.result->box)); }

/// A merge holds three sheets, and what is read takes up to half of the memory.
void check_room(const Machine& machine, const Sweeps& sweeps) {
  Index largest = 0;
  for (const std::shared_ptr<const Sweep>& sweep : sweeps) largest = std::max(largest, sheet_bytes(*sweep));
  if (8 * largest <= startile::detail::least_rank_bytes(machine)) return;
  throw InputError(fmt::format("the sums of this `--profile` or `--histogram` need `--memory {}`, or a smaller `--box`",
                               startile::detail::in_mib(8 * largest)));
}

/// The job's name, and the line as the planner sees it.
std::pair<std::string, TilingRequest> request_for(const Machine& machine, const Sweeps& sweeps, Index length) {
  const bool on_cores_alone =
      std::ranges::all_of(machine.ranks, [](const Rank& rank) { return rank.groups.size() == 1; });
  std::vector<Load> loads = summed_loads(sweeps, on_cores_alone);
  for (Load& load : loads) load = load.times(1 / static_cast<double>(length));
  const bool is_read = loads.size() > 1;
  return {on_cores_alone ? "reduce"
          : is_read      ? "reduce_streamed"
                         : "reduce_in_memory",
          {.nx = length,
           .compute = loads[0],
           .io = {loads.begin() + 1, loads.end()},
           .bytes_per_cell = 1,
           .buffered = is_read}};
}

constexpr Index brick_bytes = 4 << 20;

/// Tiles are whole bricks, which may be larger than the planner's.
Index bytes_in_flight(const Rank& rank) {
  return std::min(rank.memory_bytes / 2, 4 * brick_bytes * (rank.groups[0].count + 4));
}

class Driver {
 public:
  Driver(Graph& graph, const Machine& machine, const Sweeps& sweeps, bool skip_nan, Index tile)
      : graph_(graph), feeder_(graph), skip_nan_(skip_nan), tile_(std::max<Index>(0, tile)), line_(line_of(sweeps)) {
    const auto [job, request] = request_for(machine, sweeps, line_.back().end());
    tiling_ = graph.tiling(job, request);
    for (const Share& share : tiling_.shares) seams_.push_back(seams_.back() + share.cells);
    graph.limit(0, bytes_in_flight(graph.own_rank()));
    channel_ = graph.channel(std::ssize(line_) * graph.ranks().size());
  }

  /// Returns the sweeps whose results this rank has.
  std::vector<Index> run() {
    graph_.run([&] {
      if (tile_ == 0) {
        tiling_.for_each(graph_.ranks().rank(), [&](const Box& box) { add(box.x, box.x + box.nx); });
      } else {
        add(seams_[graph_.ranks().rank()], seams_[graph_.ranks().rank() + 1]);
      }
    });
    return finished_;
  }

 private:
  struct Open {
    Tree tree;
    Tile<double> edges;
    Index left;  ///< Of this rank's part of the stretch.
  };

  /// A brick is a plane if that is not too large.
  [[nodiscard]] Bricks bricks_of(const Sweep& sweep, const Cuboid& block) const {
    if (tile_ == 0) {
      const Triple halo = sweep.pass.recipe->widest_halo();
      const Index plane = block.size[sweep.order[0]] * block.size[sweep.order[1]] * sweep.cell_bytes;
      const Index least = halo != Triple{} ? 2 * brick_bytes : volume(sweep.grain.step) * sweep.cell_bytes;
      return sweep.bricks(block, std::max(least, std::min(plane, brick_bytes)), false);
    }
    Grain lattice{block.size, block.first};
    lattice.step[sweep.order[2]] = std::min(tile_, max_side);
    return {block, lattice, sweep.order};
  }

  void add(Index begin, Index end) {
    for (auto at = std::ranges::upper_bound(line_, begin, {}, &Stretch::end); begin < end; ++at) {
      const Index stop = std::min(end, at->end());
      add_to(at - line_.begin(), begin - at->begin, stop - at->begin);
      begin = stop;
    }
  }

  void add_to(Index index, Index begin, Index end) {
    const Stretch& stretch = line_[index];
    const Sweep& sweep = *stretch.sweep;
    if (!open_.contains(index)) {
      open_.emplace(index, Open{feeder_.tree(sweep), graph_.copy_of<double>(table_for(sweep.pass, *sweep.result)),
                                share_of(stretch, graph_.ranks().rank())});
    }
    Open& open = open_.at(index);
    const Index length = stretch.block_length;
    for (Index block = begin / length; block * length < end; ++block) {
      const Bricks bricks = bricks_of(sweep, stretch.blocks[block]);
      const auto brick_at = [&](Index place) {
        const auto within = static_cast<__int128>(std::clamp<Index>(place - block * length, 0, length));
        return static_cast<Index>((within * bricks.count() + length / 2) / length);
      };
      for (Index next = brick_at(begin), last = brick_at(end); next < last;)
        feeder_.submit(stretch.sweep, bricks.take(next, tile_ > 0 ? next + 1 : last), open.edges, open.tree);
    }
    open.left -= end - begin;
    if (open.left > 0) return;

    std::vector<int> sharers;
    auto rank = static_cast<int>(std::ranges::upper_bound(seams_, stretch.begin) - seams_.begin()) - 1;
    for (; rank < graph_.ranks().size() && seams_[rank] < stretch.end(); ++rank) {
      if (share_of(stretch, rank) > 0) sharers.push_back(rank);
    }
    if (const std::optional<Node> root = open.tree.close(sharers, channel_, index)) {
      submit_finish(graph_, sweep.pass, *root, skip_nan_, false, *sweep.result);
      finished_.push_back(index);
    }
    open_.erase(index);
  }

  [[nodiscard]] Index share_of(const Stretch& stretch, int rank) const {
    return std::min(stretch.end(), seams_[rank + 1]) - std::max(stretch.begin, seams_[rank]);
  }

  Graph& graph_;
  Feeder feeder_;
  bool skip_nan_;
  Index tile_;
  std::vector<Stretch> line_;
  Tiling tiling_;
  std::vector<Index> seams_{0};  ///< Where each rank's share begins, and the end.
  Channel channel_;
  std::map<Index, Open> open_;
  std::vector<Index> finished_;
};

struct Finished {
  Index sweep = 0;
  std::vector<Quantity> quantities;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(sweep, quantities);
  }
};

void run(Graph& graph, const Machine& machine, const Sweeps& sweeps, const Request& request, Index tile) {
  std::vector<Finished> own;
  for (const Index n : Driver(graph, machine, sweeps, request.skip_nan, tile).run()) {
    Finished& finished = own.emplace_back(Finished{n, {}});
    for (const int quantity : sweeps[n]->pass.quantities)
      finished.quantities.push_back(std::move(sweeps[n]->result->quantities[quantity]));
  }
  graph.ranks().barrier();  // It waits without keeping a core from the ranks that still work.
  std::vector<std::vector<Finished>> by_rank = graph.ranks().gather(own);
  auto by_sweep = graph.ranks().from_root([&] {
    std::vector<std::vector<Quantity>> all(sweeps.size());
    for (std::vector<Finished>& of_rank : by_rank) {
      for (Finished& finished : of_rank) all[finished.sweep] = std::move(finished.quantities);
    }
    return all;
  });
  for (std::size_t s = 0; s < sweeps.size(); ++s) {
    for (std::size_t n = 0; n < by_sweep[s].size(); ++n)
      sweeps[s]->result->quantities[sweeps[s]->pass.quantities[n]] = std::move(by_sweep[s][n]);
  }
}

}  // namespace

std::vector<Result> reduce(Graph& graph, const std::vector<Snapshot>& snapshots, const Request& request, Index tile) {
  std::vector<Result> results;
  Sweeps sweeps;
  const Machine machine = graph.machine();
  graph.ranks().together([&] {
    sweeps = sweeps_for(snapshots, request, results);
    check_room(machine, sweeps);
    if (needs_second_pass(request)) check_room(machine, counting_sweeps(sweeps, request));
  });
  if (sweeps.empty()) return results;
  run(graph, machine, sweeps, request, tile);
  if (needs_second_pass(request)) run(graph, machine, counting_sweeps(sweeps, request), request, tile);
  return results;
}

std::vector<Load> loads(const std::vector<Snapshot>& snapshots, const Request& request) {
  std::vector<Result> results;
  const Sweeps sweeps = sweeps_for(snapshots, request, results);
  std::vector<Load> all = summed_loads(sweeps, false);
  if (!needs_second_pass(request)) return all;
  for (const Load& load : summed_loads(counting_sweeps(sweeps, request), false)) all.push_back(load);
  return all;
}

Forecast forecast(const Machine& machine, const std::vector<Snapshot>& snapshots, const Request& request) {
  std::vector<Result> results;
  std::vector<Sweeps> passes{sweeps_for(snapshots, request, results)};
  if (needs_second_pass(request)) passes.push_back(counting_sweeps(passes[0], request));
  Forecast all;
  for (const Sweeps& sweeps : passes) {
    if (sweeps.empty()) continue;
    check_room(machine, sweeps);
    const Index length = line_of(sweeps).back().end();
    const auto [job, cells] = request_for(machine, sweeps, length);
    Forecast pass = forecast_of(job, cells, machine);
    const Rank& rank = machine.ranks[0];
    pass.memory_bytes = std::min(
        length, rank.groups.size() == 1 ? rank.groups[0].count * Feeder::stream_bytes(rank) : bytes_in_flight(rank));
    // Each seam between ranks cuts a sweep, whose parts meet in a tree.
    const auto ranks = static_cast<double>(machine.ranks.size());
    const auto sheet = static_cast<double>(sheet_bytes(*sweeps[0]));
    const double depth =
        std::ceil(std::log2(std::max(std::min(ranks, 2.0), ranks / static_cast<double>(sweeps.size()))));
    pass.traffic = {(ranks - 1) * sheet, depth * sheet, depth};
    all.add(pass);
  }
  return all;
}

std::vector<Load> codelet_loads() {
  std::vector<Load> all{load_of<Merge>({})};
  const double cell = 0;
  const Snapshot snapshot{{{"a"}, {1, 1, 1}}, {field_in_memory(&cell, {1, 1, 1})}};
  for (const std::vector<Op>& ops : {std::vector{Op::rms}, {Op::rms_exp}, {Op::std}, {Op::rms_exp, Op::std}}) {
    std::vector<Result> results;
    const Sweeps sweeps = sweeps_for({snapshot}, {.ops = ops}, results);
    for (const bool on_cores_alone : {false, true}) all.push_back(sweeps[0]->loads(on_cores_alone)[0]);
  }
  std::vector<Result> results;
  const Sweeps weighted = sweeps_for({snapshot}, {.ops = {Op::integral}, .spacing = {{1, 1, 1}}}, results);
  for (const bool on_cores_alone : {false, true}) all.push_back(weighted[0]->loads(on_cores_alone)[0]);
  return all;
}

}  // namespace startile::fields
