// Gridding sums the samples of a block of cells in an array of its own, whose vectors are always aligned: the taps are
// read out of step instead. A store that overlapped part of the next load would stall it. The samples go in the order
// of their stamps, so the table, which is larger than the cache, is read from front to back. Degridding reads the patch
// as it is.
#include <algorithm>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/projection.hpp>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/projection_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A stamp is fetched this many samples before its turn. Neighbours in gridding's order often share one.
// Prefetching helps much on AMD's cores, and costs little on Intel's.
constexpr int ahead = 2;
constexpr int ahead_in_order = 8;

template <class T>
struct Table {
  using M = Maths<T>;
  using Stamp = typename M::Stamp;
  using D = hn::CappedTag<T, std::size_t{2} * STAMP_STEP>;
  static constexpr Index lanes = hn::MaxLanes(D());

  const Projector* kernels;
  const std::complex<T>* taps;
  int oversample;

  [[nodiscard]] HWY_INLINE Stamp stamp(const Located<T>& at) const {
    return M::stamp_at(kernels, oversample, {at.cell, at.across, at.down, at.deep});
  }
  [[nodiscard]] HWY_INLINE const std::complex<T>* corner(const Stamp& s) const {
    return taps + (s.middle - s.reach * s.step - s.reach);
  }
};

template <class T>
class Accumulator {
  using Complex = std::complex<T>;
  using M = Maths<T>;
  static constexpr Index lanes = Table<T>::lanes;
  static constexpr int block_bits = 6;
  static constexpr int block_mask = (1 << block_bits) - 1;
  static constexpr int most_samples = 1024;  // In one float sum.

  struct Item {
    int taps;  ///< The first, in the table.
    int step;
    std::uint16_t x;  ///< The column of that tap's cell in the array.
    std::uint16_t y;
    int rows;
    Complex value;
  };

 public:
  /// Few enough samples to stay in the cache while they are ordered.
  static constexpr Index part_samples = 1 << 14;

  Accumulator(const GridArgs& a, const Table<T>& table, Index table_size, Complex* patch)
      : a_(a),
        table_(table),
        table_bits_(std::bit_width(static_cast<std::uint64_t>(table_size))),
        across_bits_(std::max(0, a.geometry.tile_bits - block_bits)),
        patch_(patch),
        pitch_(round_up(block_mask + 1 + M::stamp_stride(a.geometry.reach), 8)),
        cells_(pitch_ * (block_mask + 1 + 2 * a.geometry.reach)) {}

  void add(const Segment& segment, const Located<T>* positions, const Complex* values, int count) {
    thread_local std::vector<Item> items;
    if (std::ssize(items) < count) items.resize(count);
    const int stamp_bits = std::clamp(
        static_cast<int>(std::bit_width(static_cast<unsigned>(count))) - 6 - 2 * across_bits_, 0, table_bits_);
    order(positions, values, count, stamp_bits, items.data());
    for (int block = 0, at = 0; at < count; ++block) {
      const Index row = segment.row + (block >> across_bits_ << block_bits) - a_.geometry.reach - a_.patch.row;
      const Index column =
          segment.column + (block % (1 << across_bits_) << block_bits) - a_.geometry.reach - a_.patch.column;
      for (const int end = ends_[((block + 1) << stamp_bits) - 1]; at < end;) {
        const int size = std::min(most_samples, end - at);
        empty_into(patch_ + row * a_.patch.columns + column, add_items(items.data() + at, size));
        at += size;
      }
    }
  }

 private:
  /// By block, and within that by the leading bits of their stamp's place.
  HWY_NOINLINE void order(const Located<T>* positions, const Complex* values, int count, int stamp_bits,
                          Item* HWY_RESTRICT items) {
    const Table<T> table = table_;
    const int across_bits = across_bits_;
    const int shift = table_bits_ - stamp_bits;
    const int reach = a_.geometry.reach;
    if (std::ssize(keys_) < count)
      keys_.resize(count), middles_.resize(count), steps_.resize(count), reaches_.resize(count);
    int* HWY_RESTRICT keys = keys_.data();
    int* HWY_RESTRICT middles = middles_.data();
    int* HWY_RESTRICT steps = steps_.data();
    int* HWY_RESTRICT reaches = reaches_.data();
    ends_.assign(std::size_t{1} << (2 * across_bits + stamp_bits), 0);
    int* HWY_RESTRICT ends = ends_.data();
    // The compiler vectorises the second loop only without these lookups.
    for (int k = 0; k < count; ++k) {
      const Projector own = table.kernels[static_cast<int>(positions[k].deep)];
      middles[k] = own.first;
      reaches[k] = own.reach;
    }
    for (int k = 0; k < count; ++k) {
      const auto stamp = M::stamp_of({.first = middles[k], .reach = reaches[k]}, table.oversample,
                                     static_cast<int>(positions[k].across), static_cast<int>(positions[k].down));
      const unsigned cell = positions[k].cell;
      const auto block = static_cast<int>(cell >> (16 + block_bits) << across_bits | (cell & 0xffff) >> block_bits);
      keys[k] = block << stamp_bits | stamp.middle >> shift;
      middles[k] = stamp.middle;
      steps[k] = stamp.step;
    }
    for (int k = 0; k < count; ++k) ++ends[keys[k]];
    int total = 0;
    for (int& end : ends_) total += std::exchange(end, total);
    for (int k = 0; k < count; ++k) {
      const int margin = reach - reaches[k];
      items[ends[keys[k]]++] = {middles[k] - reaches[k] * (steps[k] + 1),
                                steps[k],
                                static_cast<std::uint16_t>((positions[k].cell & block_mask) + margin),
                                static_cast<std::uint16_t>((positions[k].cell >> 16 & block_mask) + margin),
                                2 * reaches[k] + 1,
                                values[k]};
    }
  }

  /// Returns the cells that they touch.
  HWY_NOINLINE Box add_items(const Item* items, int count) const {
    int left = std::numeric_limits<int>::max();
    int top = left;
    int right = 0;
    int bottom = 0;
    for (const Item* item = items; item < items + count; ++item) {
      left = std::min<int>(left, item->x);
      top = std::min<int>(top, item->y);
      right = std::max(right, item->x + item->rows);
      bottom = std::max(bottom, item->y + item->rows);
      const Item& coming = item[std::min<Index>(ahead_in_order, items + count - 1 - item)];
      if constexpr (HWY_TARGET == HWY_AVX3) {
        add_masked(*item, coming);
        continue;
      }
      switch (item->rows) {
        case 7:
          add_stamp<7>(*item, coming);
          break;
        case 9:
          add_stamp<9>(*item, coming);
          break;
        case 11:
          add_stamp<11>(*item, coming);
          break;
        case 13:
          add_stamp<13>(*item, coming);
          break;
        default:
          add_stamp<0>(*item, coming);
      }
    }
    return {left, top, right - left, bottom - top};
  }

  template <class D, class Vec>
  static HWY_INLINE void add_taps(D d, Complex value, Vec taps, T* sums) {
    const Vec crossed = hn::OddEven(hn::Set(d, value.imag()), hn::Set(d, -value.imag()));
    hn::Store(hn::MulAdd(crossed, hn::Reverse2(d, taps), hn::MulAdd(hn::Set(d, value.real()), taps, hn::Load(d, sums))),
              d, sums);
  }

  /// AVX-512's vectors are wider than the zeros between rows of taps, and its masks cost nothing.
  HWY_INLINE void add_masked(const Item item, const Item coming) const {
    const hn::ScalableTag<T> d;
    constexpr int width = hn::MaxLanes(d);
    const Index pitch = 2 * pitch_;
    const int early = 2 * item.x % width;
    for (int k = -early; k < 2 * item.rows; k += width) {
      const auto is_tap = hn::AndNot(hn::FirstN(d, std::max(0, -k)), hn::FirstN(d, std::min(width, 2 * item.rows - k)));
      const T* taps = reinterpret_cast<const T*>(table_.taps + item.taps) + k;
      T* sums = reinterpret_cast<T*>(cells_.data + item.x) + item.y * pitch + k;
      const Complex* later = table_.taps + coming.taps + (k + early) / 2;
      for (int row = 0; row < item.rows; ++row, taps += 2 * Index{item.step}, sums += pitch, later += coming.step) {
        __builtin_prefetch(later);
        add_taps(d, item.value, hn::MaskedLoad(is_tap, d, taps), sums);
      }
    }
  }

  template <int known_rows>
  HWY_INLINE void add_stamp(const Item item, const Item coming) const {
    const int rows = known_rows > 0 ? known_rows : item.rows;
    const Index stride = M::stamp_stride(rows / 2);
    const Index pitch = pitch_;
    const int early = item.x % STAMP_STEP;
    const Complex* taps = table_.taps + (item.taps - early);
    Complex* cells = cells_.data + item.y * pitch + item.x - early;
    const typename Table<T>::D d;
    const Complex* later = table_.taps + coming.taps;
    for (int row = 0; row < rows; ++row, taps += item.step, cells += pitch, later += coming.step) {
      __builtin_prefetch(later);
      __builtin_prefetch(later + rows - 1);
      if constexpr (lanes == 1) {
        for (Index k = 0; k < stride; ++k) {
          const auto term = M::times({item.value.real(), item.value.imag()}, {taps[k].real(), taps[k].imag()});
          cells[k] += Complex(term.re, term.im);
        }
      } else {
        for (Index k = 0; k < 2 * stride; k += lanes) {
          add_taps(d, item.value, hn::LoadU(d, reinterpret_cast<const T*>(taps) + k), reinterpret_cast<T*>(cells) + k);
        }
      }
    }
  }

  HWY_NOINLINE void empty_into(Complex* corner, const Box& touched) {
    for (Index y = touched.y; y < touched.y + touched.ny; ++y) {
      auto* HWY_RESTRICT from = reinterpret_cast<T*>(cells_.data + y * pitch_ + touched.x);
      auto* HWY_RESTRICT to = reinterpret_cast<T*>(corner + y * a_.patch.columns + touched.x);
      for (Index k = 0; k < 2 * touched.nx; ++k) to[k] += std::exchange(from[k], 0);
    }
  }

  const GridArgs& a_;
  Table<T> table_;
  int table_bits_;
  int across_bits_;  // Of a tile's blocks.
  Complex* patch_;
  Index pitch_;
  startile::detail::Aligned<Complex> cells_;
  std::vector<int> keys_;
  std::vector<int> middles_;
  std::vector<int> steps_;
  std::vector<int> reaches_;
  std::vector<int> ends_;
};

template <class T>
void project(const GridArgs& a, const In<Projector>& kernels, const In<std::complex<T>>& table,
             const In<Segment>& segments, const In<Located<T>>& positions, const In<std::complex<T>>& values,
             const Out<std::complex<T>>& patch) {
  Accumulator<T> sums(a, {kernels.data, table.data, a.geometry.oversample}, table.size(), patch.data);
  for_each_part(segments, sums.part_samples, [&](const Segment& segment, int done, int count) HWY_ATTR {
    sums.add(segment, positions.data + segment.from + done, values.data + segment.from + done, count);
  });
}

/// `cells` is the stamp's first, in rows of `pitch`.
template <class T>
HWY_INLINE std::complex<T> under_stamp(const Table<T>& table, const typename Maths<T>::Stamp& stamp,
                                       const typename Maths<T>::Stamp& coming, const std::complex<T>* cells,
                                       Index pitch) {
  const typename Table<T>::D d;
  const std::complex<T>* taps = table.corner(stamp);
  const std::complex<T>* later = table.corner(coming);
  const Index width = round_up(2 * stamp.reach + 1, STAMP_STEP);
  std::complex<T> sum = 0;
  auto straight = hn::Zero(d);
  auto crossed = hn::Zero(d);
  for (int row = 2 * stamp.reach; row >= 0; --row, taps += stamp.step, cells += pitch, later += coming.step) {
    __builtin_prefetch(later);
    __builtin_prefetch(later + 2 * coming.reach);
    if constexpr (Table<T>::lanes == 1) {
      for (Index k = 0; k < width; ++k) {
        const auto term =
            Maths<T>::times_conjugate({cells[k].real(), cells[k].imag()}, {taps[k].real(), taps[k].imag()});
        sum += std::complex<T>(term.re, term.im);
      }
    } else {
      // Each row has sums of its own, so that the rows overlap.
      auto row_straight = hn::Zero(d);
      auto row_crossed = hn::Zero(d);
      for (Index k = 0; k < 2 * width; k += Table<T>::lanes) {
        const auto tap = hn::LoadU(d, reinterpret_cast<const T*>(taps) + k);
        const auto cell = hn::LoadU(d, reinterpret_cast<const T*>(cells) + k);
        row_straight = hn::MulAdd(tap, cell, row_straight);
        row_crossed = hn::MulAdd(hn::Reverse2(d, tap), cell, row_crossed);
      }
      straight = straight + row_straight;
      crossed = crossed + row_crossed;
    }
  }
  return sum + std::complex<T>(hn::GetLane(hn::SumOfLanes(d, straight)),
                               hn::GetLane(hn::SumOfLanes(d, hn::OddEven(crossed, hn::Neg(crossed)))));
}

template <class T>
void deproject(const GridArgs& a, const In<Projector>& kernels, const In<std::complex<T>>& taps,
               const In<Segment>& segments, const In<Located<T>>& positions, const In<std::complex<T>>& patch,
               const Out<std::complex<T>>& values) {
  const Table<T> table{kernels.data, taps.data, a.geometry.oversample};
  for (Index s = 0; s + 1 < segments.size(); ++s) {
    const Segment& segment = segments(s);
    const int count = segments(s + 1).first - segment.first;
    const Located<T>* own = positions.data + segment.from;
    for (int k = 0; k < count; ++k) {
      const auto stamp = table.stamp(own[k]);
      const Index row = segment.row + static_cast<int>(own[k].cell >> 16) - stamp.reach - a.patch.row;
      const Index column = segment.column + static_cast<int>(own[k].cell & 0xffff) - stamp.reach - a.patch.column;
      values.data[segment.first + k] = under_stamp(table, stamp, table.stamp(own[std::min(k + ahead, count - 1)]),
                                                   patch.data + row * a.patch.columns + column, a.patch.columns);
    }
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

template <class T>
void Project<T>::run(Cpu, const Args& a, In<Projector> kernels, In<Complex> table, In<Segment> segments,
                     In<Located<T>> positions, In<Complex> values, Out<Complex> patch, Scratch<int>) {
  std::fill_n(patch.data, patch.size(), 0);
  ST_DISPATCH(project, a, kernels, table, segments, positions, values, patch);
}

template <class T>
void Deproject<T>::run(Cpu, const Args& a, In<Projector> kernels, In<Complex> table, In<Segment> segments,
                       In<Located<T>> positions, In<Complex> patch, Out<Complex> values, Scratch<int>) {
  ST_DISPATCH(deproject, a, kernels, table, segments, positions, patch, values);
}

template struct Project<float>;
template struct Project<double>;
template struct Deproject<float>;
template struct Deproject<double>;

}  // namespace startile::radio::detail
#endif
