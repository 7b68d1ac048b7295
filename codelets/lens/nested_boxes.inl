// Sums one plane's halos at blocks of rays that lie anywhere in it, with the far halos interpolated. It keeps a nest of
// square boxes about the latest block. Each box holds, at its Chebyshev nodes, the sum of the halos that are far from
// it, and serves until a block leaves it. So neighbouring blocks should come in turn. Include it after blocks.inl.

class NestedBoxes : Blocks<double> {
 public:
  /// With fewer newly far halos than this, a box would cost more than it saves.
  static constexpr std::size_t least_gain = 4;

  NestedBoxes(const Halo* halos, int count, int order, AddPlain add_fast, int want)
      : halos_(halos), list_(count), add_fast_(add_fast), order_(order), want_(want) {
    std::iota(list_.begin(), list_.end(), 0);
    for (const Halo& halo : std::span(halos, count))
      widest_ = std::max({widest_, std::abs(halo.i0 - halos->i0), std::abs(halo.j0 - halos->j0)});
    widest_ /= int{FAR_REACH};
    for (int a = 0; a < order; ++a) nodes_[a] = far_node(a, order);
    for (int a = 0; a < order; ++a) {
      scales_[a] = 1;
      for (int b = 0; b < order; ++b) scales_[a] /= b == a ? 1 : nodes_[a] - nodes_[b];
    }
  }

  /// Sets the block's sums. `spare` is workspace.
  void sum(Block& block, Block& spare) {
    const Square own = square_about(block);
    while (!boxes_.empty() && !boxes_.back().square.holds(own)) boxes_.pop_back();
    double half = boxes_.empty() ? widest_ : boxes_.back().square.half / shrink;
    for (bool is_last = false; !is_last && near().size() >= least_gain; half /= shrink) {
      is_last = half <= own.half;
      const Square wanted{own.x, own.y, std::max(half, own.half)};
      try_box(boxes_.empty() ? wanted : boxes_.back().square.fitted(wanted), spare);
    }
    interpolate(block);
    add_listed(halos_, near(), add_fast_, block, want_);
  }

 private:
#include <startile/codelets/lens/far.math.h>

  static constexpr double shrink = 3;
  static constexpr int parts = PART_COUNT - 1;  // All but the potential.

  struct Square {
    double x, y, half;

    [[nodiscard]] bool holds(const Square& inner) const {
      return std::max(std::abs(inner.x - x), std::abs(inner.y - y)) + inner.half <= half;
    }
    /// Returns a square that is no larger than this one, moved the least that brings it inside.
    [[nodiscard]] Square fitted(const Square& inner) const {
      const double room = std::max(0.0, half - inner.half);
      return {std::clamp(inner.x, x - room, x + room), std::clamp(inner.y, y - room, y + room), inner.half};
    }
  };
  struct Box {
    Square square;
    std::size_t near;  // The list starts with this many halos that are not in the values.
    std::array<std::array<double, FAR_NODES>, parts> values;
  };

  std::span<int> near() { return {list_.data(), boxes_.empty() ? list_.size() : boxes_.back().near}; }

  /// Returns the middle and the half-width of a coordinate's range.
  ST_FN std::pair<double, double> range_of(const real* packs, int count) {
    const hn::ScalableTag<double> tag;
    auto low = packs[0].lane[0];
    auto high = low;
    for (int p = 0; p < count; ++p) {
      for (const auto& lane : packs[p].lane) {
        low = hn::Min(low, lane);
        high = hn::Max(high, lane);
      }
    }
    const double least = hn::GetLane(hn::MinOfLanes(tag, low));
    const double most = hn::GetLane(hn::MaxOfLanes(tag, high));
    return {(least + most) / 2, (most - least) / 2};
  }

  ST_FN Square square_about(const Block& block) {
    const auto [x, half_x] = range_of(block.i.data(), block.packs);
    const auto [y, half_y] = range_of(block.j.data(), block.packs);
    return {x, y, std::max({half_x, half_y, 1e-6})};
  }

  HWY_NOINLINE void try_box(const Square& square, Block& spare) {
    const std::span<int> list = near();
    const auto far = std::partition(list.begin(), list.end(), [&](int k) HWY_ATTR {
      return !is_far_from(halos_ + k, square.x, square.y, square.half);
    });
    const std::span<const int> newly_far(far, list.end());
    if (newly_far.size() < least_gain) return;

    const int count = order_ * order_;
    std::array<double, FAR_NODES> x;
    std::array<double, FAR_NODES> y;
    for (int b = 0; b < order_; ++b) {
      for (int a = 0; a < order_; ++a) {
        x[b * order_ + a] = square.x + square.half * nodes_[a];
        y[b * order_ + a] = square.y + square.half * nodes_[b];
      }
    }
    spare.packs = static_cast<int>(ceil_div(count, pack_size));
    for (int p = 0, at = 0; at < count; ++p, at += pack_size) {
      spare.i[p] = load(&x[at], count - at);
      spare.j[p] = load(&y[at], count - at);
    }
    interpolate(spare);
    add_listed(halos_, newly_far, add_fast_, spare, want_);

    Box& box = boxes_.emplace_back();
    box.square = square;
    box.near = list.size() - newly_far.size();
    for (int part = 0; part < parts; ++part) {
      for (int p = 0, at = 0; at < count && is_wanted(part, want_); ++p, at += pack_size)
        store(*part_of(&spare.sums[p], part), &box.values[part][at], pack_size);
    }
  }

  /// Lagrange's weight of each node, at places from −1 to 1.
  ST_INLINE void weigh(const real& place, std::array<real, FAR_ORDER>& weights) const {
    real product = 1.0;
    for (int a = 0; a < order_; ++a) {
      weights[a] = product * scales_[a];
      product = product * (place - nodes_[a]);
    }
    product = 1.0;
    for (int a = order_ - 1; a >= 0; --a) {
      weights[a] = weights[a] * product;
      product = product * (place - nodes_[a]);
    }
  }

  template <int count>
  HWY_NOINLINE void interpolate_parts(const Box& box, Block& block) const {
    std::array<real, FAR_ORDER> across;
    std::array<real, FAR_ORDER> up;
    const double scale = 1 / box.square.half;
    for (int p = 0; p < block.packs; ++p) {
      weigh((block.i[p] - box.square.x) * scale, across);
      weigh((block.j[p] - box.square.y) * scale, up);
      for (int b = 0; b < order_; ++b) {
        std::array<real, count> row;
        ST_UNROLL for (int part = 0; part < count; ++part) row[part] = 0.0;
        for (int a = 0; a < order_; ++a) {
          ST_UNROLL for (int part = 0; part < count; ++part) {
            row[part] = row[part] + across[a] * box.values[part][b * order_ + a];
          }
        }
        ST_UNROLL for (int part = 0; part < count; ++part) {
          real* sum = part_of(&block.sums[p], part);
          *sum = *sum + up[b] * row[part];
        }
      }
    }
  }

  /// Sets the block's sums to those of the innermost box, or to 0 if there is none.
  void interpolate(Block& block) const {
    for (int p = 0; p < block.packs; ++p) block.sums[p] = no_lensing();
    if (boxes_.empty()) return;
    (want_ & WANT_HESSIAN) != 0 ? interpolate_parts<parts>(boxes_.back(), block)
                                : interpolate_parts<2>(boxes_.back(), block);
  }

  const Halo* halos_;
  std::vector<int> list_;
  std::vector<Box> boxes_;
  std::array<double, FAR_ORDER> nodes_{};
  std::array<double, FAR_ORDER> scales_{};
  double widest_ = 0;  // Hardly any halo is far from a box with a greater half-side.
  AddPlain add_fast_;
  int order_;
  int want_;
};
