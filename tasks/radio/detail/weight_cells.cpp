#include <numbers>
#include <startile/tasks/radio/detail/weight_cells.hpp>

namespace startile::radio::detail {

namespace {

constexpr Index tiles_per_task = 64;
constexpr Index tiles_per_message = 32;

Index padded_side(const Weighting& weighting, Index pixels) {
  return round_up(static_cast<Index>(std::ceil(weighting.padding * static_cast<double>(pixels))), 4);
}

/// Calls `visit(k)` on the workers for each k below `count`, and waits.
template <class Visit>
void for_each_tile(Graph& graph, Index count, Visit visit) {
  graph.run([&] {
    for (Index first = 0; first < count; first += tiles_per_task) {
      const Index end = std::min(first + tiles_per_task, count);
      graph.scan("radio_weight_tiles", {}, (end - first) << 13, [first, end, &visit] {
        for (Index k = first; k < end; ++k) visit(k);
      });
    }
  });
}

/// Returns the factor of a Tukey taper of this width, for a cell that lies `depth` inside the taper's limit.
double tukey(double depth, double width) {
  return depth < width ? std::pow(std::sin(std::numbers::pi * depth / (2 * width)), 2) : 1;
}

}  // namespace

auto WeightCells::Slot::made() -> Cells& {
  Cells* present = cells.load(std::memory_order_acquire);
  if (present != nullptr) return *present;
  auto fresh = std::make_unique<Cells>();
  return cells.compare_exchange_strong(present, fresh.get()) ? *fresh.release() : *present;
}

WeightCells::WeightCells(const Weighting& weighting, const Field& field)
    : weighting_(weighting),
      width_(padded_side(weighting, field.nx)),
      height_(padded_side(weighting, field.ny) / 2),
      tiles_across_(ceil_div(width_, side)),
      cells_per_u_(static_cast<double>(width_) * std::abs(field.dl)),
      cells_per_v_(static_cast<double>(2 * height_) * std::abs(field.dm)),
      tiles_(tiles_across_ * ceil_div(height_, side)) {}

Index WeightCells::bytes_for(const Weighting& weighting, const Field& field, Index samples, Index grids) {
  if (!weighting.needs_cells()) return 0;
  const Index slots =
      ceil_div(padded_side(weighting, field.nx), side) * ceil_div(padded_side(weighting, field.ny) / 2, side);
  // `finish` has a few lists by tile, a message each way, and for the rank filter a second copy of the tiles.
  const Index spare =
      std::min(slots, samples) * (weighting.rank_filter > 0 ? 1 : 0) + 2 * std::min(slots, tiles_per_message);
  constexpr Index tile_bytes = sizeof(Cells) + 16;  // With the allocator's header.
  return (std::min(grids * slots, samples) + spare) * tile_bytes + (grids + 4) * slots * Index{sizeof(Slot)};
}

Index WeightCells::cell_of(const double* uvw, double per_metre) const {
  const double scale = uvw[1] < 0 ? -per_metre : per_metre;
  const auto within = [](double place, Index count) {
    return static_cast<std::size_t>(std::min(static_cast<Index>(place), count - 1));
  };
  const std::size_t x = within(uvw[0] * scale * cells_per_u_ + 0.5 * static_cast<double>(width_), width_);
  const std::size_t y = within(uvw[1] * scale * cells_per_v_, height_);
  return static_cast<Index>(((y / side * tiles_across_ + x / side) * side + y % side) * side + x % side);
}

// A thread keeps the sums of its latest cells to itself. A crowded cell is then shared once for many samples, and a
// cell's memory has arrived by the time that its sum is added.
template <class V>
void WeightCells::add(In<double> uvw, In<double> per_metre, In<V> weights) {
  struct Pending {
    Index cell = -1;
    double* total = nullptr;
    double sum = 0;
  };
  constexpr int bits = 10;
  std::array<Pending, 1 << bits> pending;
  const auto share = [](const Pending& own) {
    if (own.total != nullptr) std::atomic_ref(*own.total).fetch_add(own.sum, std::memory_order_relaxed);
  };
  for (Index row = 0; row < weights.shape.ny; ++row) {
    for (Index c = 0; c < weights.shape.nx; ++c) {
      if (weights(c, row) == 0) continue;
      const Index cell = cell_of(uvw.row(row), per_metre(c));
      Pending& own = pending[static_cast<std::uint32_t>(cell) * 2654435761U >> (32 - bits)];  // Fibonacci hashing.
      if (own.cell != cell) {
        share(own);
        own = {cell, &tiles_[cell / (side * side)].made()[cell % (side * side)]};
        __builtin_prefetch(own.total, 1);
      }
      own.sum += weights(c, row);
    }
  }
  std::ranges::for_each(pending, share);
}

template <class V>
double WeightCells::apply(In<double> uvw, In<double> per_metre, View<V> weights) const {
  double sum = 0;
  for (Index row = 0; row < weights.shape.ny; ++row) {
    for (Index c = 0; c < weights.shape.nx; ++c) {
      V& weight = weights(c, row);
      if (weight == 0) continue;
      const auto cell = static_cast<std::size_t>(cell_of(uvw.row(row), per_metre(c)));
      const Cells* factors = tiles_[cell / (side * side)].cells.load(std::memory_order_relaxed);
      weight = factors != nullptr ? static_cast<V>(weight * (*factors)[cell % (side * side)]) : 0;
      sum += weight;
    }
  }
  return sum;
}

std::vector<Index> WeightCells::tiles_in_use() const {
  std::vector<Index> used;
  for (Index tile = 0; tile < std::ssize(tiles_); ++tile) {
    if (tiles_[tile].cells.load() != nullptr) used.push_back(tile);
  }
  return used;
}

void WeightCells::sum_over(const Ranks& ranks) {
  std::vector<char> is_used(tiles_.size());
  std::vector<char> is_used_there(tiles_.size());
  for (const Index tile : tiles_in_use()) is_used[tile] = 1;
  ranks.all_reduce<char>(is_used, is_used_there,
                         [&] { std::ranges::transform(is_used, is_used_there, is_used.begin(), std::logical_or()); });
  for (std::size_t tile = 0; tile < tiles_.size(); ++tile) {
    if (is_used[tile] != 0) tiles_[tile].made();
  }
  const std::vector<Index> used = tiles_in_use();
  std::vector<Cells> own;
  std::vector<Cells> theirs;
  for (Index first = 0; first < std::ssize(used); first += tiles_per_message) {
    own.resize(std::min(tiles_per_message, std::ssize(used) - first));
    theirs.resize(own.size());
    for (std::size_t k = 0; k < own.size(); ++k) own[k] = tiles_[used[first + k]].made();
    ranks.all_reduce<Cells>(own, theirs, [&] {
      for (std::size_t k = 0; k < own.size(); ++k)
        std::ranges::transform(own[k], theirs[k], own[k].begin(), std::plus());
    });
    for (std::size_t k = 0; k < own.size(); ++k) tiles_[used[first + k]].made() = own[k];
  }
}

double WeightCells::briggs_scale(Graph& graph, std::span<const Index> used) const {
  struct Moments {
    double sum = 0;
    double squares = 0;
  };
  std::vector<Moments> by_tile(used.size());
  for_each_tile(graph, std::ssize(used), [&](Index k) {
    Moments own;
    for (const double density : *tiles_[used[k]].cells) own = {own.sum + density, own.squares + density * density};
    by_tile[k] = own;
  });
  Moments all;
  for (const Moments& own : by_tile) all = {all.sum + own.sum, all.squares + own.squares};
  return all.squares > 0 ? std::pow(5 * std::pow(10, -weighting_.robust), 2) * all.sum / all.squares : 0;
}

/// Returns the factor of a cell with this sum of weights, before the rank filter and the tapers.
double WeightCells::factor_of(double sum) const {
  if (sum == 0) return 0;
  return 1 / (weighting_.weight == Weighting::Scheme::uniform ? sum : 1 + sum * briggs_scale_);
}

/// The rank filter. A cell's window runs from 8 cells before it to 7 after it, on both axes, and its empty cells do not
/// count. `tiles_` must still hold the sums. The windows are summed without subtraction, since the factors within a
/// tile may differ by many orders of magnitude.
void WeightCells::cap(Index tile, Cells& factors) const {
  constexpr Index window = 16;
  constexpr Index span = side + window - 1;
  struct Total {
    double sum = 0;
    double count = 0;
    void operator+=(const Total& more) { *this = {sum + more.sum, count + more.count}; }
  };
  std::array<Total, span * span> totals;
  const Index left = tile % tiles_across_ * side - window / 2;
  const Index top = tile / tiles_across_ * side - window / 2;
  for (Index y = std::max<Index>(0, top); y < std::min(height_, top + span); ++y) {
    for (Index x = std::max<Index>(0, left), end = 0; x < std::min(width_, left + span); x = end) {
      end = std::min(round_up(x + 1, side), left + span);
      const Cells* sums = tiles_[y / side * tiles_across_ + x / side].cells;
      if (sums == nullptr) continue;
      const double* sum = &(*sums)[y % side * side + x % side];
      for (Index i = 0; i < end - x; ++i) {
        if (sum[i] != 0) totals[(y - top) * span + x - left + i] = {factor_of(sum[i]), 1};
      }
    }
  }
  for (Index rows = 1; rows < window; rows *= 2) {  // Each entry comes to hold the 16 rows from its own.
    for (Index k = 0; k < (span + 1 - 2 * rows) * span; ++k) totals[k] += totals[k + rows * span];
  }
  for (Index cell = 0; cell < side * side; ++cell) {
    if (factors[cell] == 0) continue;
    Total around;
    for (Index i = 0; i < window; ++i) around += totals[cell / side * span + cell % side + i];
    factors[cell] = std::min(factors[cell], weighting_.rank_filter * around.sum / around.count);
  }
}

/// Multiplies each factor by the tapers at its cell's low corner.
void WeightCells::taper(Index tile, Cells& factors) const {
  const Weighting& w = weighting_;
  const double decay = std::pow(std::numbers::pi * w.taper_gaussian, 2) / (4 * std::numbers::ln2);
  for (Index cell = 0; cell < side * side; ++cell) {
    double& factor = factors[cell];
    if (factor == 0) continue;
    const Index x = tile % tiles_across_ * side + cell % side - width_ / 2;
    const Index y = tile / tiles_across_ * side + cell / side;
    const double squared =
        std::pow(static_cast<double>(x) / cells_per_u_, 2) + std::pow(static_cast<double>(y) / cells_per_v_, 2);
    if (squared < w.minuv_l * w.minuv_l || squared > w.maxuv_l * w.maxuv_l) factor = 0;
    if (decay > 0) factor *= std::exp(-decay * squared);
    if (w.taper_tukey > 0) factor *= tukey(w.maxuv_l - std::sqrt(squared), w.taper_tukey);
    if (w.taper_inner_tukey > 0) factor *= tukey(std::sqrt(squared) - w.minuv_l, w.taper_inner_tukey);
  }
}

void WeightCells::finish(Graph& graph, const Ranks& ranks) {
  graph.wait();
  if (ranks.size() > 1) sum_over(ranks);
  const std::vector<Index> used = tiles_in_use();
  if (weighting_.weight == Weighting::Scheme::briggs) briggs_scale_ = briggs_scale(graph, used);

  std::vector<Slot> filtered(weighting_.rank_filter > 0 ? tiles_.size() : 0);
  for_each_tile(graph, std::ssize(used), [&](Index k) {
    const Index tile = used[k];
    Cells& factors = (filtered.empty() ? tiles_ : filtered)[tile].made();
    std::ranges::transform(tiles_[tile].made(), factors.begin(), [this](double sum) { return factor_of(sum); });
    if (!filtered.empty()) cap(tile, factors);
    taper(tile, factors);
  });
  if (!filtered.empty()) tiles_.swap(filtered);
}

template void WeightCells::add(In<double>, In<double>, In<float>);
template void WeightCells::add(In<double>, In<double>, In<double>);
template double WeightCells::apply(In<double>, In<double>, View<float>) const;
template double WeightCells::apply(In<double>, In<double>, View<double>) const;

}  // namespace startile::radio::detail
