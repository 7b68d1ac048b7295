#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <startile/runtime/detail/scheduling/capacity.hpp>
#include <startile/runtime/error.hpp>
#include <startile/runtime/tiling.hpp>

namespace startile {

namespace {

constexpr Index max_planned_tile_bytes = Index{1} << 30;
// Buffers are reused, so small ones stay in a core's cache, and few pages are pinned for a GPU.
constexpr Index cpu_buffer_bytes = Index{2} << 20;
constexpr Index accelerator_buffer_bytes = Index{16} << 20;
// Kernels on a GPU take several rows to a thread.
constexpr Index row_multiple = 8;

/// A rank's predicted cells per second, by group of workers.
struct Rates {
  std::vector<Estimate> per_cell;
  std::vector<double> of_group;
  double total = 0;
  bool guessed = false;
};

Rates predict_rates(const Machine& machine, const Rank& rank, const TilingRequest& request) {
  Rates rates;
  double accelerators = 0;
  for (std::size_t g = 0; g < rank.groups.size(); ++g) {
    const Estimate& estimate = rates.per_cell.emplace_back(machine.estimate(request.compute, rank.groups[g]));
    const bool takes = rank.takes(g, request.compute);
    rates.of_group.push_back(takes ? rank.groups[g].count / std::max(estimate.streamed(), 1e-15) : 0);
    rates.guessed = rates.guessed || (takes && estimate.guessed);
    if (g > 0) accelerators += rates.of_group[g];
  }
  // The CPU workers read and write every cell, and compute in the time that is left.
  double io_share = 0;  // Of their time, per cell and second.
  for (const Load& load : request.io) io_share += machine.estimate(load, rank.groups[0]).kernel / rank.groups[0].count;
  double& cpus = rates.of_group[0];
  cpus *= std::max(0.0, 1 - accelerators * io_share) / (1 + cpus * io_share);
  // A late core would hold up a much faster device for longer than its work saves, so it gets some slack.
  if (cpus < 0.1 * accelerators) cpus *= 0.6;
  rates.total = cpus + accelerators;
  if (io_share * rates.total > 1) {
    for (double& rate : rates.of_group) rate /= io_share * rates.total;
    rates.total = 1 / io_share;
  }
  if (rates.total == 0) throw InputError(fmt::format("no worker can run {}", request.compute.model.codelet));
  return rates;
}

/// The most cells in a tile, if `at_once` of them must fit the memory.
Index cells_that_fit(const Rank& rank, const TilingRequest& request, Index at_once) {
  const Index bytes =
      std::min({max_planned_tile_bytes, request.buffered ? rank.memory_bytes / at_once : max_planned_tile_bytes,
                detail::least_device_bytes(rank) / 8});
  return std::max<Index>(1, bytes / std::max<Index>(1, request.bytes_per_cell));
}

/// Tiles shrink as a lane runs out: few tasks at first, and short ones at the end, where workers wait for each other
/// and a GPU's last copy is not hidden.
void size_tiles(Share::Lane& lane, const Rank& rank, std::size_t g, const Rates& rates, const TilingRequest& request) {
  const WorkerGroup& group = rank.groups[g];
  const Estimate& cell = rates.per_cell[g];
  const bool is_cpu = group.kind == Kind::cpu;
  const auto cells_in = [&](double seconds) { return static_cast<Index>(seconds / std::max(cell.streamed(), 1e-15)); };

  Index fit = cells_that_fit(rank, request, 4 * detail::worker_count(rank));
  if (request.buffered) {
    // Less than a whole row of grains would take many short writes.
    const Index row_bytes = request.grain > 1 ? request.nx * request.bytes_per_cell : 0;
    const Index bytes = std::clamp(row_bytes, cpu_buffer_bytes, accelerator_buffer_bytes);
    fit =
        std::min(fit, ceil_div(is_cpu ? bytes : accelerator_buffer_bytes, std::max<Index>(1, request.bytes_per_cell)));
  }
  const double overhead = std::clamp(cell.latency, 2e-5, 1e-4);
  lane.least =
      std::min(fit, std::max({cells_in((is_cpu ? 15 : 8) * overhead), ceil_div(64, request.grain * request.grain),
                              is_cpu ? 0 : request.least_for_accelerator}));
  // No task is so long that a failure, the progress bar or another job waits on it.
  Index most = cells_in(is_cpu || group.on_host ? 0.05 : 0.025);
  // Until the rates are known, keep most of the work uncommitted.
  if (rates.guessed && rank.groups.size() > 1) most = std::min(most, (lane.end - lane.begin) / 16);
  lane.most = std::clamp(most, lane.least, fit);
  // A GPU's next kernel must last as long as the copy of this tile.
  lane.fraction = is_cpu ? 1.0 / (3 * group.count) : std::clamp(0.8 * (1 - cell.link / cell.streamed()), 0.1, 0.45);
  // An accelerator's tiles go first, or the scheduler would find it idle and give it the cores' small ones.
  lane.lead = is_cpu ? 0 : 2;
}

Share share_sized(Index begin, Index end, const Rank& rank, const Rates& rates, const TilingRequest& request) {
  Share share;
  double rate_so_far = 0;
  Index at = begin;
  for (std::size_t g = rank.groups.size(); g-- > 0;) {
    rate_so_far += rates.of_group[g];
    Share::Lane lane{at, begin + std::llround(static_cast<double>(end - begin) * rate_so_far / rates.total)};
    if (g == 0 && rates.of_group[0] > 0) lane.end = end;
    lane.end = std::min(lane.end, end);
    if (lane.end == lane.begin) continue;
    size_tiles(lane, rank, g, rates, request);
    // Each tile of an accelerator also waits for a core to write it.
    const Index buffers = g == 0 ? 3 * rank.groups[0].count : 4 + std::min(rank.groups[0].count, 8);
    share.bytes_in_flight += buffers * std::min(lane.most, lane.end - lane.begin) * request.bytes_per_cell;
    share.lanes.push_back(lane);
    at = lane.end;
  }
  if (!share.lanes.empty()) share.lanes.back().end = end;
  return share;
}

/// The same job with a grain for a cell.
TilingRequest in_grains(TilingRequest request, Index grain) {
  const Index cells = grain * grain;
  request.grain = grain;
  request.nx = ceil_div(request.nx, grain);
  request.ny = ceil_div(request.ny, grain);
  request.compute = request.compute.times(static_cast<double>(cells));
  for (Load& load : request.io) load = load.times(static_cast<double>(cells));
  request.bytes_per_cell *= cells;
  request.least_for_accelerator /= cells;
  return request;
}

Tiling plan_cells(const Machine& machine, const TilingRequest& request) {
  Tiling tiling{.nx = request.nx, .ny = request.ny, .shares = {}};
  const Index cells = request.nx * request.ny;
  std::vector<std::shared_ptr<const Rates>> rates;
  double total_rate = 0;
  Index fit = cells;
  for (const Rank& rank : machine.ranks) {
    const bool is_like_last = !rates.empty() && rank.groups == (&rank - 1)->groups;
    rates.push_back(is_like_last ? rates.back() : std::make_shared<Rates>(predict_rates(machine, rank, request)));
    total_rate += rates.back()->total;
    fit = std::min(fit, cells_that_fit(rank, request, 4));
  }
  if (request.edge > 0 && cells > 0) {
    tiling.tile_nx = std::min({request.edge, request.nx, fit});
    tiling.tile_ny = std::min({request.edge, request.ny, fit / tiling.tile_nx});
  }
  // Where a share ends that should hold this many cells. Edge tiles are smaller, so cells are counted, not tiles.
  const auto boundary = [&](Index cell) {
    if (tiling.tile_nx == 0) {
      const bool many_rows = request.nx > 0 && request.ny >= 64 * static_cast<Index>(machine.ranks.size());
      return many_rows ? (cell + request.nx / 2) / request.nx * request.nx : cell;
    }
    const Index across = ceil_div(request.nx, tiling.tile_nx);
    if (cell == cells) return across * ceil_div(request.ny, tiling.tile_ny);
    const Index band = cell / (request.nx * tiling.tile_ny);
    const Index tile_cells = tiling.tile_nx * std::min(tiling.tile_ny, request.ny - band * tiling.tile_ny);
    return band * across + (cell - band * request.nx * tiling.tile_ny + tile_cells / 2) / tile_cells;
  };

  tiling.shares.reserve(machine.ranks.size());
  double rate_so_far = 0;
  Index begin = 0;
  for (std::size_t r = 0; r < machine.ranks.size(); ++r) {
    const Rank& rank = machine.ranks[r];
    rate_so_far += rates[r]->total;
    const Index end = boundary(std::llround(static_cast<double>(cells) * (rate_so_far / total_rate)));
    Share share;
    if (tiling.tile_nx == 0) {
      share = share_sized(begin, end, rank, *rates[r], request);
    } else {
      share.lanes = {{begin, end}};
      share.bytes_in_flight = std::max(accelerator_buffer_bytes, 4 * detail::worker_count(rank) * tiling.tile_nx *
                                                                     tiling.tile_ny * request.bytes_per_cell);
    }
    // Half, because rounded sizes and a device that lives in host memory need room too.
    share.bytes_in_flight = std::min(share.bytes_in_flight, rank.memory_bytes / 2);
    share.tasks_in_flight = (rates[r]->guessed ? 6 : 32) * detail::worker_count(rank);
    tiling.shares.push_back(std::move(share));
    Share& placed = tiling.shares.back();
    if (tiling.tile_nx == 0 && r > 1 && rank == machine.ranks[r - 1] && tiling.shares[r - 1].tiles > 16) {
      placed.cells = end - begin;
      placed.tiles = tiling.shares[r - 1].tiles;
    } else {
      tiling.for_each(static_cast<int>(r), [&](const Box& box) {
        placed.cells += box.size();
        ++placed.tiles;
      });
    }
    begin = end;
  }
  return tiling;
}

}  // namespace

Tiling plan_tiling(const Machine& machine, const TilingRequest& request) {
  if (request.grain == 1 || request.edge > 0 || request.nx * request.ny == 0) return plan_cells(machine, request);
  Index grain = request.grain;
  for (const Rank& rank : machine.ranks) {
    while (grain * grain > cells_that_fit(rank, request, 4)) grain /= 2;
  }
  Tiling tiling = plan_cells(machine, in_grains(request, grain));
  const double cells_per_grain =
      static_cast<double>(request.nx * request.ny) / static_cast<double>(tiling.nx * tiling.ny);
  for (Share& share : tiling.shares) share.cells = std::llround(static_cast<double>(share.cells) * cells_per_grain);
  tiling.nx = request.nx;
  tiling.ny = request.ny;
  tiling.grain = grain;
  return tiling;
}

Box Tiling::box_at(const Share::Lane& lane, Index at) const {
  if (tile_nx > 0) {
    const Index across = ceil_div(nx, tile_nx);
    const Index x = at % across * tile_nx;
    const Index y = at / across * tile_ny;
    return {x, y, std::min(tile_nx, nx - x), std::min(tile_ny, ny - y)};
  }
  const Index left = lane.end - at;
  Index wanted = std::clamp(static_cast<Index>(static_cast<double>(left) * lane.fraction), lane.least, lane.most);
  if (left <= std::min(wanted + lane.least / 2, lane.most)) wanted = left;
  const Index across = ceil_div(nx, grain);
  const Index x = at % across;
  if (x > 0 || wanted < across) {
    const Index rest_of_row = std::min(across - x, left);
    return {x, at / across, ceil_div(rest_of_row, ceil_div(rest_of_row, wanted)), 1};
  }
  const Index rows = wanted / across;
  return {0, at / across, across, rows > row_multiple && wanted < left ? rows - rows % row_multiple : rows};
}

std::optional<Box> Tiling::take(const Share& share, std::vector<Index>& next) const {
  // All lanes should end together, so a tile is due when its lane has come that far.
  std::optional<Box> first;
  std::size_t first_lane = 0;
  double first_due = 0;
  for (std::size_t l = 0; l < next.size(); ++l) {
    const Share::Lane& lane = share.lanes[l];
    if (next[l] == lane.end) continue;
    const Box box = box_at(lane, next[l]);
    const double due = (static_cast<double>(next[l] - lane.begin) + (1 - lane.lead) * static_cast<double>(box.size())) /
                       static_cast<double>(lane.end - lane.begin);
    if (first && due >= first_due) continue;
    first = box;
    first_lane = l;
    first_due = due;
  }
  if (!first) return first;
  next[first_lane] += tile_nx > 0 ? 1 : first->size();
  const Index x = first->x * grain;
  const Index y = first->y * grain;
  return Box{x, y, std::min(first->nx * grain, nx - x), std::min(first->ny * grain, ny - y)};
}

}  // namespace startile
