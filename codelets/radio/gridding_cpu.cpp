// A segment's samples are ordered by sub-tile. A sub-tile with its halo is held as [row][column][plane], in the
// first-level cache, so that a cell's planes are whole vectors. Gridding, which is bound by its stores, also orders
// them by cell, and those of one cell share their stores.
#include <algorithm>
#include <cstring>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/radio/cell_order.hpp>
#include <startile/codelets/radio/gridding.hpp>
#include <utility>
#include <vector>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/gridding_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using startile::detail::Aligned;

constexpr int block_size = 64;  // Their taps are made this many at a time.

/// An Index whose value the compiler knows.
template <Index value>
struct Known {
  explicit Known(Index) {}
  constexpr operator Index() const { return value; }  // NOLINT(google-explicit-constructor)
};

/// `width` columns of taps are in registers at once. If `is_narrow` they are the whole kernel, and all strides are
/// constants.
template <class T, int width, bool is_gridding, bool is_narrow>
class Walker {
  template <Index if_narrow>
  using Size = std::conditional_t<is_narrow, Known<if_narrow>, Index>;
  using D = hn::ScalableTag<T>;
  using Vec = hn::Vec<D>;
  static constexpr Index lanes = hn::MaxLanes(D());
  static constexpr Index chains = std::min<Index>(8, block_size / lanes);  // Independent ones hide the latency.
  using Complex = std::complex<T>;
  using Patch = std::conditional_t<is_gridding, Complex, const Complex>;
  using Value = std::conditional_t<is_gridding, const Complex, Complex>;

 public:
  Walker(const GridArgs& a, const T* polynomials, Patch* patch)
      : a_(a),
        polynomials_(polynomials),
        patch_(patch),
        support_(a.geometry.support),
        padded_(round_up(support_, width)),
        depth_(round_up(2 * support_, lanes)),
        side_(sub_side + padded_ - 1),
        cells_(side_ * side_ * depth_),
        doubled_((a.geometry.degree + 2) * depth_),
        taps_(2 * padded_ * block_size),
        deep_(block_size * depth_) {
    for (Index z = 0; z < depth_; ++z) {
      for (int d = 0; d <= a.geometry.degree && z < 2 * support_; ++d) {
        doubled_.data[(d + 1) * depth_ + z] = polynomials[Index{d} * MAX_SUPPORT + z / 2];
      }
      doubled_.data[z] = z % 2 == 0 ? 1 : 0;
    }
  }

  void walk(const Segment& segment, const Located<T>* positions, Value* values, int count, CellOrder& order) {
    order.make<is_gridding>(positions, count, a_.geometry.tile_bits);
    const unsigned* items = order.items.data();
    const int subs_across = 1 << (a_.geometry.tile_bits - sub_bits);
    int at = 0;
    for (int sub = 0; at < count; ++sub) {
      const int end = order.sub_ends[((sub + 1) << CellOrder::band_bits(is_gridding)) - 1];
      if (at == end) continue;
      const Window window = window_of(segment, sub % subs_across, sub / subs_across, items + at, end - at);
      if constexpr (!is_gridding) exchange(window);
      for (int folded = at; at < end;) {
        const int first = at / block_size * block_size;
        const int filled = std::min(block_size, count - first);
        if (at == first) prepare(items + first, filled, count - first, positions, values);
        const int stop = std::min(end, first + block_size);
        if constexpr (is_gridding) {
          spread(items + first, at - first, stop - first);
          if (sizeof(T) == 4 && stop - folded >= 2048) fold(), folded = stop;
        } else {
          interpolate(items + first, at - first, stop - first, values);
        }
        at = stop;
      }
      if constexpr (is_gridding) {
        unfold();
        exchange(window);
      }
    }
  }

 private:
  /// The cells that a sub-tile's samples reach.
  struct Window {
    Box box;      ///< Within the sub-tile.
    Index start;  ///< The index in the patch of the sub-tile's first cell and plane.
    Index low;    ///< The planes that the patch holds.
    Index high;
  };

  Window window_of(const Segment& segment, int across, int down, const unsigned* items, int count) const {
    unsigned left = sub_side;
    unsigned right = 0;
    unsigned lowest = ~0U;
    unsigned highest = 0;
    for (int k = 0; k < count; ++k) {
      left = std::min(left, items[k] >> index_bits & 0xf);
      right = std::max(right, items[k] >> index_bits & 0xf);
      lowest = std::min(lowest, items[k]);
      highest = std::max(highest, items[k]);
    }
    const Index top = lowest >> (index_bits + sub_bits);
    const Index bottom = highest >> (index_bits + sub_bits);
    const Extent& p = a_.patch;
    const Index plane = segment.plane - p.plane;
    return {{left, top, right - left + support_, bottom - top + support_},
            (plane * p.rows + segment.row - p.row + Index{down} * sub_side) * p.columns + segment.column - p.column +
                Index{across} * sub_side,
            std::max<Index>(0, -plane),
            std::min<Index>(support_, p.planes - plane)};
  }

  /// Gridding adds the sub-tile to the patch and clears it. Degridding loads it.
  HWY_NOINLINE void exchange(const Window& window) {
    for (Index y = window.box.y; y < window.box.y + window.box.ny; ++y) {
      T* row = cells_.data + (y * side_ + window.box.x) * depth_;
      const Index bytes = window.box.nx * depth_ * Index{sizeof(T)};
      if (!is_gridding && window.high - window.low < support_) std::memset(row, 0, bytes);
      for (Index p = window.low; p < window.high; ++p) {
        Patch* HWY_RESTRICT outer = patch_ + (window.start + (p * a_.patch.rows + y) * a_.patch.columns + window.box.x);
        T* HWY_RESTRICT inner = row + 2 * p;
        // The next sub-tile is mostly the one beside this.
        for (Index x = 0; x < sub_side; x += 64 / sizeof(Complex)) __builtin_prefetch(outer + window.box.nx + x + 7);
        for (Index x = 0; x < window.box.nx; ++x) exchange_cell(inner + x * depth_, outer + x);
      }
      if (is_gridding) std::memset(row, 0, bytes);
    }
  }

  static HWY_INLINE void exchange_cell(T* HWY_RESTRICT inner, Patch* HWY_RESTRICT outer) {
    if constexpr (is_gridding) {
      const hn::CappedTag<T, 2> d;
      auto* target = reinterpret_cast<T*>(outer);
      for (std::size_t k = 0; k < 2; k += hn::Lanes(d)) {
        hn::StoreU(hn::LoadU(d, target + k) + hn::LoadU(d, inner + k), d, target + k);
      }
    } else {
      std::memcpy(inner, outer, sizeof(Complex));
    }
  }

  // A float must not take the sum of many samples, so a crowded sub-tile is emptied into doubles now and then.
  HWY_NOINLINE void fold() {
    wide_.resize(side_ * side_ * depth_);
    for (std::size_t k = 0; k < wide_.size(); ++k) wide_[k] += std::exchange(cells_.data[k], 0);
  }
  HWY_NOINLINE void unfold() {
    for (std::size_t k = 0; k < wide_.size(); ++k) cells_.data[k] = static_cast<T>(wide_[k] + cells_.data[k]);
    wide_.clear();
  }

  /// Makes a block's taps: those across and down as [tap][sample], and those in depth as [sample][plane][re, im].
  HWY_NOINLINE void prepare(const unsigned* items, int count, int left, const Located<T>* positions, Value* values) {
    const D d;

    for (int e = 0; e < count; ++e) {
      const unsigned index = items[e] & index_mask;
      fractions_[0][e] = positions[index].across;
      fractions_[1][e] = positions[index].down;
      fractions_[2][e] = positions[index].deep;
      if constexpr (is_gridding) values_[e] = values[index];
    }
    for (int e = block_size; e < std::min(left, 2 * block_size); ++e) {
      __builtin_prefetch(positions + (items[e] & index_mask));
      __builtin_prefetch(values + (items[e] & index_mask));
    }

    const int degree = a_.geometry.degree;
    std::array<Vec, chains> sums;
    for (int axis = 0; axis < 2; ++axis) {
      for (Index k = 0; k < support_; ++k) {
        for (Index e = 0; e < count; e += chains * lanes) {
          for (Vec& sum : sums) sum = hn::Set(d, polynomials_[k]);
          for (Index power = 1; power <= degree; ++power) {
            const Vec term = hn::Set(d, polynomials_[power * MAX_SUPPORT + k]);
            for (Index c = 0; c < chains; ++c)
              sums[c] = hn::MulAdd(sums[c], hn::Load(d, &fractions_[axis][e + c * lanes]), term);
          }
          for (Index c = 0; c < chains; ++c)
            hn::Store(sums[c], d, taps_.data + (axis * padded_ + k) * block_size + e + c * lanes);
        }
      }
    }

    std::array<Vec, 8> deep;
    for (Index z = 0; z < depth_; z += lanes) {
      const auto is_real = hn::Gt(hn::Load(d, doubled_.data + z), hn::Zero(d));
      for (Index e = 0; e < count; e += 8) {
        for (Vec& sum : deep) sum = hn::Load(d, doubled_.data + depth_ + z);
        for (Index power = 1; power <= degree; ++power) {
          const Vec term = hn::Load(d, doubled_.data + (power + 1) * depth_ + z);
          for (Index c = 0; c < 8; ++c) deep[c] = hn::MulAdd(deep[c], hn::Set(d, fractions_[2][e + c]), term);
        }
        for (Index c = 0; c < 8; ++c) {
          if constexpr (is_gridding) {
            deep[c] =
                deep[c] * hn::IfThenElse(is_real, hn::Set(d, values_[e + c].real()), hn::Set(d, values_[e + c].imag()));
          }
          hn::Store(deep[c], d, deep_.data + (e + c) * depth_ + z);
        }
      }
    }
  }

  [[nodiscard]] HWY_INLINE T* corner_of(unsigned item) const {
    return cells_.data + ((item >> (index_bits + sub_bits)) * side_ + (item >> index_bits & 0xf)) * depth_;
  }

  /// Takes the block's samples from `at` to `end`.
  HWY_NOINLINE void spread(const unsigned* items, int at, int end) {
    while (at < end) {
      const int begin = at++;
      while (at < end && items[at] >> index_bits == items[begin] >> index_bits) ++at;
      // The short runs have loops of their own, with nothing to mispredict.
      switch (at - begin) {
        case 1:
          spread_cell<1>(corner_of(items[begin]), begin, 1);
          break;
        case 2:
          spread_cell<2>(corner_of(items[begin]), begin, 2);
          break;
        default:
          spread_cell<0>(corner_of(items[begin]), begin, at - begin);
      }
    }
  }

  template <int fixed_count>
  HWY_INLINE void spread_cell(T* corner, Index first, Index any_count) {
    const D d;
    const Index count = fixed_count > 0 ? fixed_count : any_count;
    constexpr bool starts_afresh = fixed_count == 0;  // Many small terms must not meet a large sum one by one.
    const Index depth = depth_;
    const Index rows = support_;
    const Index row_step = side_ * depth;
    const T* HWY_RESTRICT down = taps_.data + padded_ * block_size + first;
    for (Index column = 0; column < padded_; column += width) {
      const T* HWY_RESTRICT across = taps_.data + column * block_size + first;
      for (Index z = 0; z < depth; z += lanes) {
        T* HWY_RESTRICT cells = corner + column * depth + z;
        const T* HWY_RESTRICT planes = deep_.data + first * depth + z;
        for (Index y = 0; y < rows; ++y, cells += row_step) {
          std::array<Vec, width> held;
          for (Index x = 0; x < width; ++x) held[x] = starts_afresh ? hn::Zero(d) : hn::Load(d, cells + x * depth);
          for (Index e = 0; e < count; ++e) {
            const Vec term = hn::Set(d, down[y * block_size + e]) * hn::Load(d, planes + e * depth);
            for (Index x = 0; x < width; ++x)
              held[x] = hn::MulAdd(term, hn::Set(d, across[x * block_size + e]), held[x]);
          }
          for (Index x = 0; x < width; ++x) {
            hn::Store(starts_afresh ? held[x] + hn::Load(d, cells + x * depth) : held[x], d, cells + x * depth);
          }
        }
      }
    }
  }

  HWY_NOINLINE void interpolate(const unsigned* items, int at, int end, Complex* values) const {
    const D d;
    const Index depth = depth_;
    const Index rows = support_;
    const Index row_step = side_ * depth;
    for (Index e = at; e < end; ++e) {
      const T* down = taps_.data + padded_ * block_size + e;
      Vec re = hn::Zero(d);
      Vec im = hn::Zero(d);
      for (Index column = 0; column < padded_; column += width) {
        for (Index z = 0; z < depth; z += lanes) {
          const T* cells = corner_of(items[e]) + column * depth + z;
          std::array<Vec, width> sums;
          for (Index x = 0; x < width; ++x) sums[x] = hn::Set(d, down[0]) * hn::Load(d, cells + x * depth);
          for (Index y = 1; y < rows; ++y) {
            cells += row_step;
            const Vec tap = hn::Set(d, down[y * block_size]);
            for (Index x = 0; x < width; ++x) sums[x] = hn::MulAdd(tap, hn::Load(d, cells + x * depth), sums[x]);
          }
          Vec sum = hn::Zero(d);
          for (Index x = 0; x < width; ++x)
            sum = hn::MulAdd(sums[x], hn::Set(d, taps_.data[(column + x) * block_size + e]), sum);
          sum = sum * hn::Load(d, deep_.data + e * depth + z);
          const Vec real_part = sum * hn::Load(d, doubled_.data + z);
          re = re + real_part;
          im = im + (sum - real_part);
        }
      }
      values[items[e] & index_mask] = {hn::GetLane(hn::SumOfLanes(d, re)), hn::GetLane(hn::SumOfLanes(d, im))};
    }
  }

  const GridArgs& a_;
  const T* polynomials_;
  Patch* patch_;
  Size<width> support_;
  Size<width> padded_;                             // Columns of taps, of which the last may be zeros.
  Size<round_up(Index{2} * width, lanes)> depth_;  // Numbers in a cell.
  Size<sub_side + width - 1> side_;
  Aligned<T> cells_;
  Aligned<T> doubled_;  // A row of 1, 0, 1, 0; then the polynomials with each tap twice.
  Aligned<T> taps_;
  Aligned<T> deep_;

  std::vector<double> wide_;
  alignas(64) std::array<std::array<T, block_size>, 3> fractions_ = {};  // Of the block's samples.
  std::array<Complex, block_size> values_ = {};
};

template <class T, int width, bool is_gridding, bool is_narrow = false>
void walk_segments(const GridArgs& a, const In<T>& taps, const In<Segment>& segments, const In<Located<T>>& positions,
                   const std::complex<T>* from, std::complex<T>* to) {
  thread_local CellOrder order;
  const auto pick = [](auto for_gridding, auto for_degridding) {
    return std::get < is_gridding ? 0 : 1 > (std::pair(for_gridding, for_degridding));
  };
  Walker<T, width, is_gridding, is_narrow> walker(a, taps.data, pick(to, from));
  for_each_part(segments, index_mask, [&](const Segment& segment, int done, int count) HWY_ATTR {
    const Index start = is_gridding ? segment.from : segment.first;
    walker.walk(segment, positions.data + segment.from + done, pick(from, to) + start + done, count, order);
  });
}

template <class T, bool is_gridding>
void sweep(const std::bool_constant<is_gridding>&, const GridArgs& a, const In<T>& taps, const In<Segment>& segments,
           const In<Located<T>>& positions, const In<std::complex<T>>& from, const Out<std::complex<T>>& to) {
  const int support = a.geometry.support;
  constexpr std::array walks{walk_segments<T, 5, is_gridding>, walk_segments<T, 6, is_gridding>,
                             walk_segments<T, 7, is_gridding>, walk_segments<T, 8, is_gridding>};
  auto walk = walks[std::max<Index>(ceil_div(support, ceil_div(support, 8)), 5) - 5];
  if constexpr (sizeof(T) == 4 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128) {
    constexpr std::array narrow{walk_segments<T, 5, is_gridding, true>, walk_segments<T, 6, is_gridding, true>,
                                walk_segments<T, 7, is_gridding, true>, walk_segments<T, 8, is_gridding, true>};
    if (support >= 5 && support <= 8) walk = narrow[support - 5];
  }
  walk(a, taps, segments, positions, from.data, to.data);
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

template <class T>
void Grid<T>::run(Cpu, const Args& a, In<T> taps, In<Segment> segments, In<Located<T>> positions, In<Complex> values,
                  Out<Complex> patch, Scratch<int>) {
  std::fill_n(patch.data, patch.size(), 0);
  ST_DISPATCH(sweep, std::true_type(), a, taps, segments, positions, values, patch);
}

template <class T>
void Degrid<T>::run(Cpu, const Args& a, In<T> taps, In<Segment> segments, In<Located<T>> positions, In<Complex> patch,
                    Out<Complex> values, Scratch<int>) {
  ST_DISPATCH(sweep, std::false_type(), a, taps, segments, positions, patch, values);
}

template struct Grid<float>;
template struct Grid<double>;
template struct Degrid<float>;
template struct Degrid<double>;

}  // namespace startile::radio::detail
#endif
