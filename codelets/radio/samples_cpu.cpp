// Samples go through the formulas a block at a time, in plain loops that the compiler vectorises for each target.
#include <algorithm>
#include <functional>
#include <startile/codelets/radio/maths.hpp>
#include <startile/codelets/radio/samples.hpp>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/radio/samples_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::radio::detail::HWY_NAMESPACE {

constexpr int block_size = 256;
template <class T>
using Array = std::array<T, block_size>;

/// Consecutive samples of a chunk, whatever the length of its rows.
template <class V>
struct Block {
  const ChunkArgs& a;
  const In<double>& uvw;
  const In<double>& per_metre;
  const In<V>& all_weights;
  Index first = 0;
  int count = 0;
  alignas(64) Array<double> u = {};  ///< In wavelengths.
  alignas(64) Array<double> v = {};
  alignas(64) Array<double> w = {};
  alignas(64) Array<double> mirror = {};
  alignas(64) Array<V> weights = {};

  /// Calls `visit(row, channel, place in the block, count)` for its part of each row.
  template <class Visit>
  HWY_INLINE void for_each_row(Visit visit) const {
    Index row = first / a.channels;
    Index channel = first % a.channels;
    for (int at = 0; at < count; channel = 0, ++row) {
      const int length = static_cast<int>(std::min<Index>(count - at, a.channels - channel));
      visit(row, channel, at, length);
      at += length;
    }
  }

  /// False at the chunk's end. A row that is not finite gets zeros throughout.
  HWY_NOINLINE bool next() {
    first += count;
    count = static_cast<int>(std::min<Index>(block_size, a.samples() - first));
    if (count == 0) return false;
    for_each_row([this](Index row, Index channel, int at, int length) HWY_ATTR {
      const double* given = uvw.row(row);
      const bool is_finite = Maths<double>::is_finite(given[0], given[1], given[2]);
      const std::array<double, 3> metres{is_finite ? given[0] : 0, is_finite ? given[1] : 0, is_finite ? given[2] : 0};
      const double* HWY_RESTRICT scale = per_metre.data + channel;
      for (int k = 0; k < length; ++k) {
        u[at + k] = metres[0] * scale[k];
        v[at + k] = metres[1] * scale[k];
        w[at + k] = metres[2] * scale[k];
        mirror[at + k] = Maths<double>::mirror_sign(metres[2]);
        weights[at + k] = is_finite ? 1 : 0;
      }
      if (is_finite && all_weights.data != nullptr) std::copy_n(all_weights.row(row) + channel, length, &weights[at]);
    });
    return true;
  }
};

template <class T>
struct Locations {
  alignas(64) Array<int> buckets;
  alignas(64) Array<unsigned> cells;
  alignas(64) Array<T> across;
  alignas(64) Array<T> down;
  alignas(64) Array<T> deep;

  /// Both of the sort's passes run this one copy, so they round alike.
  template <class V>
  HWY_NOINLINE void find(const Block<V>& HWY_RESTRICT block) {
    const Geometry g = block.a.geometry;
    is_projected(g) ? find_by<true>(block, g) : find_by<false>(block, g);
  }

  template <bool projects, class V>
  HWY_INLINE void find_by(const Block<V>& HWY_RESTRICT block, const Geometry& g) {
    const int first_plane = block.a.first_plane;
    for (int k = 0; k < block_size; ++k) {
      typename Maths<T>::Position at;
      const double sign = block.weights[k] != 0 ? block.mirror[k] : 0;  // What is left out may lie anywhere.
      const double u = sign * block.u[k];
      const double v = sign * block.v[k];
      const double w = sign * block.w[k];
      buckets[k] = projects ? Maths<T>::locate_projected(g, u, v, w, &at)
                            : Maths<T>::locate_stacked(g, first_plane, u, v, w, &at);
      cells[k] = at.cell;
      across[k] = at.across;
      down[k] = at.down;
      deep[k] = at.deep;
    }
  }
};

template <class T, class V>
void sort(const ChunkArgs& a, const In<double>& uvw, const In<double>& per_metre, const In<V>& weights,
          const Out<int>& places, const Out<Located<T>>& positions, const Out<int>& starts) {
  // One place up, a bucket's count becomes its start, and moves on to the next one's as it fills.
  int* const cursors = starts.data + 1;
  std::fill_n(starts.data, starts.size(), 0);
  Locations<T> found;
  const auto for_each_run = [&found](const Block<V>& block, auto visit) HWY_ATTR {
    found.find(block);
    for (int k = 0; k < block.count; ++k) found.buckets[k] = block.weights[k] != 0 ? found.buckets[k] : -1;
    for (int begin = 0, end = 0; begin < block.count; begin = end) {
      while (end < block.count && found.buckets[end] == found.buckets[begin]) ++end;
      visit(found.buckets[begin], begin, end);
    }
  };
  for (Block<V> block{a, uvw, per_metre, weights}; block.next();) {
    for_each_run(block, [&](int bucket, int begin, int end) HWY_ATTR {
      if (bucket >= 0) cursors[bucket] += end - begin;
    });
  }
  int total = 0;
  for (Index bucket = 0; bucket < a.buckets(); ++bucket) total += std::exchange(cursors[bucket], total);
  for (Block<V> block{a, uvw, per_metre, weights}; block.next();) {
    for_each_run(block, [&](int bucket, int begin, int end) HWY_ATTR {
      int* own = places.data + block.first;
      if (bucket < 0) return static_cast<void>(std::fill(own + begin, own + end, -1));
      int place = std::exchange(cursors[bucket], cursors[bucket] + end - begin);
      for (int k = begin; k < end; ++k, ++place) {
        own[k] = place;
        positions.data[place] = {found.cells[k], found.across[k], found.down[k], found.deep[k]};
      }
    });
  }
}

/// Applies for_gridding or from_degridding to a block's values, in place.
template <bool is_gridding, class T, class V>
HWY_NOINLINE void convert(const Block<V>& HWY_RESTRICT block, T* HWY_RESTRICT values) {
  using M = Maths<T>;
  const Geometry g = block.a.geometry;
  const auto apply = [&](Index k, typename M::Pair centre) HWY_ATTR {
    const typename M::Pair result = (is_gridding ? M::for_gridding : M::from_degridding)(
        {values[2 * k], values[2 * k + 1]}, static_cast<T>(block.weights[k]), centre, static_cast<T>(block.mirror[k]));
    values[2 * k] = result.re;
    values[2 * k + 1] = result.im;
  };
  if (g.shift == 0 && g.l0 == 0 && g.m0 == 0) {
    for (Index k = 0; k < block_size; ++k) apply(k, {1, 0});
  } else {
    for (Index k = 0; k < block_size; ++k) apply(k, M::centring(g, block.u[k], block.v[k], block.w[k]));
  }
}

template <class T, class V>
void to_buckets(const ChunkArgs& a, const In<double>& uvw, const In<double>& per_metre, const In<V>& weights,
                const In<int>& places, const In<std::complex<V>>& visibilities, const Out<std::complex<T>>& values) {
  alignas(64) Array<std::complex<T>> own = {};
  for (Block<V> block{a, uvw, per_metre, weights}; block.next();) {
    if (visibilities.data == nullptr) {
      own.fill(1);
    } else {
      block.for_each_row([&](Index row, Index channel, int at, int length)
                             HWY_ATTR { std::copy_n(visibilities.row(row) + channel, length, &own[at]); });
    }
    convert<true>(block, reinterpret_cast<T*>(own.data()));
    for (int k = 0; k < block.count; ++k) {
      if (const int place = places.data[block.first + k]; place >= 0) values.data[place] = own[k];
    }
  }
}

template <class T, class V>
void from_buckets(const ChunkArgs& a, const In<double>& uvw, const In<double>& per_metre, const In<V>& weights,
                  const In<int>& places, const In<std::complex<T>>& values, const Out<std::complex<V>>& visibilities) {
  alignas(64) Array<std::complex<T>> own = {};
  for (Block<V> block{a, uvw, per_metre, weights}; block.next();) {
    for (int k = 0; k < block.count; ++k) {
      const int place = places.data[block.first + k];
      own[k] = place >= 0 ? values.data[place] : 0;
    }
    convert<false>(block, reinterpret_cast<T*>(own.data()));
    block.for_each_row([&](Index row, Index channel, int at, int length) HWY_ATTR {
      std::complex<V>* target = visibilities.row(row) + channel;
      const int* own_places = places.data + block.first + at;
      for (int k = 0; k < length; ++k)
        target[k] = own_places[k] >= 0 ? static_cast<std::complex<V>>(own[at + k]) : V{0};
    });
  }
}

}  // namespace startile::radio::detail::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::radio::detail {

template <class T, class V>
void Sort<T, V>::run(Cpu, const Args& a, In<double> uvw, In<double> per_metre, In<V> weights, Out<int> places,
                     Out<Located<T>> positions, Out<int> starts) {
  ST_DISPATCH(sort, a, uvw, per_metre, weights, places, positions, starts);
}

template <class T, class V>
void ToBuckets<T, V>::run(Cpu, const Args& a, In<double> uvw, In<double> per_metre, In<V> weights, In<int> places,
                          In<std::complex<V>> visibilities, Out<std::complex<T>> values) {
  ST_DISPATCH(to_buckets, a, uvw, per_metre, weights, places, visibilities, values);
}

template <class T, class V>
void FromBuckets<T, V>::run(Cpu, const Args& a, In<double> uvw, In<double> per_metre, In<V> weights, In<int> places,
                            In<std::complex<T>> values, Out<std::complex<V>> visibilities) {
  ST_DISPATCH(from_buckets, a, uvw, per_metre, weights, places, values, visibilities);
}

template <class T>
void SubtractModel<T>::run(Cpu, Args samples, In<Complex> values, In<Complex> weights, InOut<Complex> predicted) {
  for (Index k = 0; k < samples; ++k) {
    const auto left = Maths<T>::less_model({values(k).real(), values(k).imag()}, weights(k).real(),
                                           {predicted(k).real(), predicted(k).imag()});
    predicted(k) = {left.re, left.im};
  }
}

template <class T, class E>
void Route<T, E>::run(Cpu, const Args& a, In<Move> moves, const Many<In<E>>& sources, Part<E> target) {
  if (a.clears) std::fill_n(target.data, target.size(), E{});
  for (int s = 0, m = 0; s < std::ssize(sources); ++s) {
    for (; m < a.ends[s]; ++m) {
      const E* from = sources[s].data + moves(m).from;
      E* to = target.data + moves(m).to;
      if (a.adds) {
        const auto* words = reinterpret_cast<const T*>(from);
        std::transform(words, reinterpret_cast<const T*>(from + moves(m).count), reinterpret_cast<T*>(to),
                       reinterpret_cast<T*>(to), std::plus<>());
      } else {
        std::copy_n(from, moves(m).count, to);
      }
    }
  }
}

template struct Sort<float, float>;
template struct Sort<double, float>;
template struct Sort<double, double>;
template struct ToBuckets<float, float>;
template struct ToBuckets<double, float>;
template struct ToBuckets<double, double>;
template struct FromBuckets<float, float>;
template struct FromBuckets<double, float>;
template struct FromBuckets<double, double>;
template struct SubtractModel<float>;
template struct SubtractModel<double>;
template struct Route<float, Located<float>>;
template struct Route<double, Located<double>>;
template struct Route<float, std::complex<float>>;
template struct Route<double, std::complex<double>>;
template struct Route<double, double>;

}  // namespace startile::radio::detail
#endif
