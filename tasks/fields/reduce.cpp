// The graph for snapshots. The bytes of all scans are numbered in sequence, scan after scan, and within a scan block
// after block. The planner gives each rank and worker a range of those bytes, so a rank reads whole files if there are
// enough files.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <startile/codelets/fields/partials.hpp>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/detail/system/units.hpp>
#include <startile/runtime/error.hpp>
#include <startile/tasks/fields/detail/feeding.hpp>
#include <startile/tasks/fields/reduce.hpp>

namespace startile::fields {

using namespace detail;

namespace {

using Scans = std::vector<std::shared_ptr<const Scan>>;

/// Returns the scans that count the same cells into histograms, once their ranges are known.
Scans counting_scans(Scans scans, const Request& request) {
  for (std::shared_ptr<const Scan>& scan : scans) {
    Scan second = *scan;
    second.pass = counting(scan->pass, request.histogram.bins);
    scan = std::make_shared<const Scan>(std::move(second));
  }
  return scans;
}

/// Returns the load of computing, and then that of reading if separate tasks read.
std::vector<Load> summed_loads(const Scans& scans, bool on_cores_alone) {
  std::vector<Load> sums;
  for (const std::shared_ptr<const Scan>& scan : scans) {
    const std::vector<Load> own = scan->loads(on_cores_alone);
    for (std::size_t n = 0; n < own.size(); ++n) {
      if (n == sums.size()) sums.push_back(own[n].times(0));
      sums[n].add(own[n]);
    }
  }
  return sums;
}

/// A scan's range in the sequence of all bytes. Each of its blocks takes an equal length of the range.
struct ScanRange {
  std::shared_ptr<const Scan> scan;
  Bricks blocks;
  Index begin;
  Index block_length;

  [[nodiscard]] Index end() const { return begin + blocks.count() * block_length; }
};

std::vector<ScanRange> ranges_of(const Scans& scans) {
  std::vector<ScanRange> ranges;
  for (const std::shared_ptr<const Scan>& scan : scans) {
    const Bricks blocks(scan->box, Grain{scan->block}, scan->order);
    ranges.push_back({scan, blocks, ranges.empty() ? 0 : ranges.back().end(),
                      ceil_div(scan->box.cells() * scan->cell_bytes, blocks.count())});
    if (ranges.back().end() > Index{1} << 53) throw InputError("the snapshots hold more than 8 PiB");
  }
  return ranges;
}

Index partials_bytes(const Scan& scan) { return 8 * words_in(scan.pass.recipe->layout(scan.box)); }

/// A merge holds three sets of partials, and the cells that are read take up to half of the memory.
void check_room(const Machine& machine, const Scans& scans) {
  Index largest = 0;
  for (const std::shared_ptr<const Scan>& scan : scans) largest = std::max(largest, partials_bytes(*scan));
  if (8 * largest <= startile::detail::least_rank_bytes(machine)) return;
  throw InputError(
      fmt::format("the sums of this {} or {} need {}, or a smaller {}", parameter("profile"), parameter("histogram"),
                  parameter("memory", fmt::to_string(startile::detail::in_mib(8 * largest))), parameter("box")));
}

/// Returns the job's name in the performance models, and what the planner needs to cut `length` bytes into tiles.
std::pair<std::string, TilingRequest> request_for(const Machine& machine, const Scans& scans, Index length) {
  const bool on_cores_alone =
      std::ranges::all_of(machine.ranks, [](const Rank& rank) { return rank.groups.size() == 1; });
  std::vector<Load> loads = summed_loads(scans, on_cores_alone);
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

/// Submits this rank's share of some scans, and waits for it.
class ScanRunner {
 public:
  ScanRunner(Graph& graph, const Machine& machine, const Scans& scans, bool skip_nan, Index tile,
             std::vector<Result>& results)
      : graph_(graph),
        results_(results),
        feeder_(graph),
        skip_nan_(skip_nan),
        tile_(std::max<Index>(0, tile)),
        ranges_(ranges_of(scans)) {
    const auto [job, request] = request_for(machine, scans, ranges_.back().end());
    tiling_ = graph.tiling(job, request);
    for (const Share& share : tiling_.shares) seams_.push_back(seams_.back() + share.cells);
    graph.limit(0, bytes_in_flight(graph.own_rank()));
    channel_ = graph.channel(std::ssize(ranges_) * graph.ranks().size());
  }

  /// Returns the scans whose results this rank has.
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
  struct OpenScan {
    Tree tree;
    Tile<double> edges;
    Index left;  ///< The bytes of this rank's share of the scan that are still to be submitted.
  };

  /// A brick is a plane if that is not too large.
  [[nodiscard]] Bricks bricks_of(const Scan& scan, const Cuboid& block) const {
    if (tile_ == 0) {
      const Triple halo = scan.pass.recipe->widest_halo();
      const Index plane = block.size[scan.order[0]] * block.size[scan.order[1]] * scan.cell_bytes;
      const Index least = halo != Triple{} ? 2 * brick_bytes : volume(scan.grain.step) * scan.cell_bytes;
      return scan.bricks(block, std::max(least, std::min(plane, brick_bytes)), false);
    }
    Grain lattice{block.size, block.first};
    lattice.step[scan.order[2]] = std::min(tile_, max_side);
    return {block, lattice, scan.order};
  }

  void add(Index begin, Index end) {
    for (auto at = std::ranges::upper_bound(ranges_, begin, {}, &ScanRange::end); begin < end; ++at) {
      const Index stop = std::min(end, at->end());
      add_to(at - ranges_.begin(), begin - at->begin, stop - at->begin);
      begin = stop;
    }
  }

  void add_to(Index index, Index begin, Index end) {
    const ScanRange& range = ranges_[index];
    const Scan& scan = *range.scan;
    Result& result = results_[scan.snapshot_number];
    if (!open_.contains(index)) {
      open_.emplace(index, OpenScan{feeder_.tree(scan), graph_.copy_of<double>(table_for(scan.pass, result)),
                                    share_of(range, graph_.ranks().rank())});
    }
    OpenScan& open = open_.at(index);
    const Index length = range.block_length;
    for (Index block = begin / length; block * length < end; ++block) {
      const Bricks bricks = bricks_of(scan, range.blocks[block]);
      const auto brick_at = [&](Index place) {
        const auto within = static_cast<__int128>(std::clamp<Index>(place - block * length, 0, length));
        return static_cast<Index>((within * bricks.count() + length / 2) / length);
      };
      for (Index next = brick_at(begin), last = brick_at(end); next < last;)
        feeder_.submit(range.scan, bricks.take(next, tile_ > 0 ? next + 1 : last), open.edges, open.tree);
    }
    open.left -= end - begin;
    if (open.left > 0) return;

    std::vector<int> sharers;
    auto rank = static_cast<int>(std::ranges::upper_bound(seams_, range.begin) - seams_.begin()) - 1;
    for (; rank < graph_.ranks().size() && seams_[rank] < range.end(); ++rank) {
      if (share_of(range, rank) > 0) sharers.push_back(rank);
    }
    if (const std::optional<Node> root = open.tree.close(sharers, channel_, index)) {
      submit_finish(graph_, scan.pass, *root, skip_nan_, false, result);
      finished_.push_back(index);
    }
    open_.erase(index);
  }

  [[nodiscard]] Index share_of(const ScanRange& range, int rank) const {
    return std::min(range.end(), seams_[rank + 1]) - std::max(range.begin, seams_[rank]);
  }

  Graph& graph_;
  std::vector<Result>& results_;
  Feeder feeder_;
  bool skip_nan_;
  Index tile_;
  std::vector<ScanRange> ranges_;
  Tiling tiling_;
  std::vector<Index> seams_{0};  ///< Where each rank's share begins, and the end.
  Channel channel_;
  std::map<Index, OpenScan> open_;
  std::vector<Index> finished_;
};

struct Finished {
  Index scan = 0;
  std::vector<Quantity> quantities;

  template <class Visit>
  void fields(Visit&& visit) {
    visit(scan, quantities);
  }
};

/// Runs the scans, and fills in their quantities of `results` on every rank.
void run_scans(Graph& graph, const Machine& machine, const Scans& scans, bool skip_nan, Index tile,
               std::vector<Result>& results) {
  std::vector<Finished> own;
  for (const Index n : ScanRunner(graph, machine, scans, skip_nan, tile, results).run()) {
    Finished& finished = own.emplace_back(Finished{n, {}});
    for (const int quantity : scans[n]->pass.quantities)
      finished.quantities.push_back(std::move(results[scans[n]->snapshot_number].quantities[quantity]));
  }
  graph.ranks().barrier();  // It waits without keeping a core from the ranks that still work.
  std::vector<std::vector<Finished>> by_rank = graph.ranks().gather(own);
  auto by_scan = graph.ranks().from_root([&] {
    std::vector<std::vector<Quantity>> all(scans.size());
    for (std::vector<Finished>& of_rank : by_rank) {
      for (Finished& finished : of_rank) all[finished.scan] = std::move(finished.quantities);
    }
    return all;
  });
  for (std::size_t s = 0; s < scans.size(); ++s) {
    for (std::size_t n = 0; n < by_scan[s].size(); ++n)
      results[scans[s]->snapshot_number].quantities[scans[s]->pass.quantities[n]] = std::move(by_scan[s][n]);
  }
}

}  // namespace

ReduceJob::ReduceJob(const std::vector<Snapshot>& snapshots, const Request& request, Index tile)
    : skip_nan_(request.skip_nan), tile_(tile) {
  Scans scans;
  Index result_bytes = 0;
  for (const Snapshot& snapshot : snapshots) {
    if (snapshot.fields.size() != snapshot.grid.fields.size() || std::ranges::count(snapshot.fields, nullptr) > 0)
      throw InputError(snapshot.grid.name + " needs a field for each of its names");
    Passes all = passes_for(request, snapshot.grid, false);
    check_result_bytes(result_bytes += all.result_bytes);
    for (Pass& pass : all.passes)
      scans.push_back(std::make_shared<Scan>(snapshot, std::ssize(blank_results_), all.blank.box, std::move(pass)));
    blank_results_.push_back(std::move(all.blank));
  }
  if (scans.empty()) return;
  rounds_.push_back(scans);
  if (request.histogram.bins > 0 && !request.histogram.range) rounds_.push_back(counting_scans(scans, request));
}

std::vector<Load> ReduceJob::loads() const {
  std::vector<Load> all;
  for (const Scans& scans : rounds_) std::ranges::move(summed_loads(scans, false), std::back_inserter(all));
  return all;
}

Forecast ReduceJob::forecast(const Machine& machine) const {
  Forecast all;
  for (const Scans& scans : rounds_) {
    check_room(machine, scans);
    const Index length = ranges_of(scans).back().end();
    const auto [job, cells] = request_for(machine, scans, length);
    Forecast pass = forecast_of(job, cells, machine);
    const Rank& rank = machine.ranks[0];
    pass.memory_bytes = std::min(
        length, rank.groups.size() == 1 ? rank.groups[0].count * Feeder::stream_bytes(rank) : bytes_in_flight(rank));
    // Each seam between ranks cuts a scan, whose parts meet in a tree.
    const auto ranks = static_cast<double>(machine.ranks.size());
    const auto bytes = static_cast<double>(partials_bytes(*scans[0]));
    const double depth =
        std::ceil(std::log2(std::max(std::min(ranks, 2.0), ranks / static_cast<double>(scans.size()))));
    pass.traffic = {(ranks - 1) * bytes, depth * bytes, depth};
    all.add(pass);
  }
  return all;
}

std::vector<Result> ReduceJob::run(Graph& graph) const {
  const Machine machine = graph.machine();
  graph.ranks().together([&] {
    for (const Scans& scans : rounds_) check_room(machine, scans);
  });
  std::vector<Result> results = blank_results_;
  for (const Scans& scans : rounds_) run_scans(graph, machine, scans, skip_nan_, tile_, results);
  return results;
}

std::vector<Result> reduce(Graph& graph, const std::vector<Snapshot>& snapshots, const Request& request, Index tile) {
  std::unique_ptr<const ReduceJob> job;
  graph.ranks().together([&] { job = std::make_unique<ReduceJob>(snapshots, request, tile); });
  return job->run(graph);
}

}  // namespace startile::fields
