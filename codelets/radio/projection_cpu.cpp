// Gridding sums a sub-tile's samples in an array of its own, whose vectors are always aligned: the taps are read out of
// step instead. A store that overlapped part of the next load would stall it. Degridding reads the patch as it is.
#include <algorithm>
#include <startile/codelets/prelude/aligned.hpp>
#include <startile/codelets/radio/cell_order.hpp>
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

constexpr int block_size = 64;  // Samples whose stamps are found together.
constexpr int ahead = 2;        // A stamp is fetched this many samples before its turn.

template <class T>
struct Table {
  using M = Maths<T>;
  using Stamp = typename M::Stamp;
  using D = hn::CappedTag<T, 2 * STAMP_STEP>;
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
class SubTile {
  using Complex = std::complex<T>;
  using M = Maths<T>;
  using Stamp = typename M::Stamp;
  static constexpr Index lanes = Table<T>::lanes;
  static constexpr int most_samples = 1024;  // In one float sum.

 public:
  SubTile(const GridArgs& a, const Table<T>& table, Complex* patch)
      : a_(a),
        table_(table),
        patch_(patch),
        pitch_(sub_side + M::stamp_stride(a.geometry.reach)),
        cells_(pitch_ * (sub_side + 2 * a.geometry.reach)) {}

  void add(const Segment& segment, const Located<T>* positions, const Complex* values, int count, CellOrder& order) {
    for (int k = 0; k < count; k += 64 / sizeof(Complex)) __builtin_prefetch(values + k);
    order.make<false>(positions, count, a_.geometry.tile_bits);
    const int subs_across = 1 << (a_.geometry.tile_bits - sub_bits);
    const int reach = a_.geometry.reach;
    for (int sub = 0, at = 0; at < count; ++sub) {
      const Index row = segment.row + sub / subs_across * sub_side - reach - a_.patch.row;
      const Index column = segment.column + sub % subs_across * sub_side - reach - a_.patch.column;
      for (const int end = order.sub_ends[((sub + 1) << CellOrder::band_bits(false)) - 1]; at < end;) {
        Bounds touched;
        for (const int stop = std::min(end, at + most_samples); at < stop;) {
          const int size = std::min(block_size, stop - at);
          add_block(&order.items[at], size, std::min(size + ahead, count - at), positions, values, touched);
          at += size;
        }
        empty_into(patch_ + row * a_.patch.columns + column, touched);
      }
    }
  }

 private:
  struct Bounds {
    int left = std::numeric_limits<int>::max();
    int top = left;
    int right = 0;
    int bottom = 0;
  };

  /// Of the `known` samples, those after the first `count` are only fetched.
  HWY_NOINLINE void add_block(const unsigned* items, int count, int known, const Located<T>* positions,
                              const Complex* values, Bounds& all_touched) {
    std::array<Stamp, block_size + ahead> stamps;
    std::array<Complex, block_size + ahead> own;
    for (int e = 0; e < count + ahead; ++e) {
      const unsigned index = items[std::min(e, known - 1)] & index_mask;
      stamps[e] = table_.stamp(positions[index]);
      own[e] = values[index];
    }
    Bounds touched = all_touched;
    for (int e = 0; e < count; ++e) {
      const Stamp& stamp = stamps[e];
      const int x = static_cast<int>(items[e] >> index_bits & 0xf) + a_.geometry.reach - stamp.reach;
      const int y = static_cast<int>(items[e] >> (index_bits + sub_bits)) + a_.geometry.reach - stamp.reach;
      touched = {std::min(touched.left, x), std::min(touched.top, y), std::max(touched.right, x + 2 * stamp.reach),
                 std::max(touched.bottom, y + 2 * stamp.reach)};
      const int stride = std::abs(stamp.step);
      if (stride == 12) {
        add_stamp<12>(stamp, stamps[e + ahead], own[e], x, y);
      } else if (stride == 16) {
        add_stamp<16>(stamp, stamps[e + ahead], own[e], x, y);
      } else {
        add_stamp<0>(stamp, stamps[e + ahead], own[e], x, y);
      }
    }
    all_touched = touched;
  }

  template <Index known_stride>
  HWY_INLINE void add_stamp(const Stamp& stamp, const Stamp& coming, Complex value, int x, int y) const {
    const Index stride = known_stride > 0 ? known_stride : std::abs(stamp.step);
    const Index step = stamp.step;
    const Index pitch = pitch_;
    const int early = x % STAMP_STEP;
    const Complex* taps = table_.corner(stamp) - early;
    Complex* cells = cells_.data + y * pitch + x - early;
    const Complex* later = table_.taps + (coming.middle - coming.reach * std::abs(coming.step) - coming.reach);
    const typename Table<T>::D d;
    const auto re = hn::Set(d, value.real());
    const auto im = hn::OddEven(hn::Set(d, value.imag()), hn::Set(d, -value.imag()));
    for (int row = 2 * stamp.reach; row >= 0; --row, taps += step, cells += pitch, later += stride) {
      for (Index k = 0; k < stride; k += 64 / sizeof(Complex)) __builtin_prefetch(later + k);
      if constexpr (lanes == 1) {
        for (Index k = 0; k < stride; ++k) {
          const auto term = M::times({value.real(), value.imag()}, {taps[k].real(), taps[k].imag()});
          cells[k] += Complex(term.re, term.im);
        }
      } else {
        for (Index k = 0; k < 2 * stride; k += lanes) {
          const auto tap = hn::LoadU(d, reinterpret_cast<const T*>(taps) + k);
          T* sum = reinterpret_cast<T*>(cells) + k;
          hn::Store(hn::MulAdd(re, tap, im * hn::Reverse2(d, tap)) + hn::Load(d, sum), d, sum);
        }
      }
    }
  }

  HWY_NOINLINE void empty_into(Complex* corner, const Bounds& touched) {
    for (Index y = touched.top; y <= touched.bottom; ++y) {
      auto* HWY_RESTRICT from = reinterpret_cast<T*>(cells_.data + y * pitch_ + touched.left);
      auto* HWY_RESTRICT to = reinterpret_cast<T*>(corner + y * a_.patch.columns + touched.left);
      for (Index k = 0; k < 2 * Index{touched.right + 1 - touched.left}; ++k) to[k] += std::exchange(from[k], 0);
    }
  }

  const GridArgs& a_;
  Table<T> table_;
  Complex* patch_;
  Index pitch_;
  startile::detail::Aligned<Complex> cells_;
};

template <class T>
void project(const GridArgs& a, const In<Projector>& kernels, const In<std::complex<T>>& table,
             const In<Segment>& segments, const In<Located<T>>& positions, const In<std::complex<T>>& values,
             const Out<std::complex<T>>& patch) {
  thread_local CellOrder order;
  SubTile<T> sub_tile(a, {kernels.data, table.data, a.geometry.oversample}, patch.data);
  // Few enough to stay in the cache while they are ordered, but some hundreds for each sub-tile.
  const Index most = std::min<Index>(index_mask, std::max(4096, 1 << 2 * a.geometry.tile_bits));
  for_each_part(segments, most, [&](const Segment& segment, int done, int count) HWY_ATTR {
    sub_tile.add(segment, positions.data + segment.from + done, values.data + segment.from + done, count, order);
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

ST_RADIO_PROJECTION_CODELETS;

}  // namespace startile::radio::detail
#endif
