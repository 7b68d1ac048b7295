#include <algorithm>
#include <startile/codelets/filters/filters.hpp>
#include <type_traits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "startile/codelets/filters/filters_cpu.cpp"
// clang-format off
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
// clang-format on

HWY_BEFORE_NAMESPACE();
namespace startile::detail::filters::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;
using D = hn::ScalableTag<double>;
constexpr Index lanes = hn::MaxLanes(D());

template <class T, class U>
void add_scaled(const View<T>& sum, const In<U>& term, const double& factor) {
  const auto own = static_cast<std::common_type_t<T, U>>(factor);
  const Index width = sum.shape.nx;
  for (Index y = 0; y < sum.shape.ny; ++y) {
    T* HWY_RESTRICT to = sum.row(y);
    const U* HWY_RESTRICT from = term.row(y);
    for (Index x = 0; x < width; ++x) to[x] = static_cast<T>(to[x] + own * from[x]);
  }
}

template <class T>
Index count_nonzero(const std::span<const T>& values) {
  const hn::ScalableTag<T> d;
  const std::size_t whole = values.size() - values.size() % hn::Lanes(d);
  std::size_t zeros = std::count(values.begin() + whole, values.end(), T{0});
  for (std::size_t k = 0; k < whole; k += hn::Lanes(d))
    zeros += hn::CountTrue(d, hn::Eq(hn::LoadU(d, &values[k]), hn::Zero(d)));
  return static_cast<Index>(values.size() - zeros);
}

/// Does `add_spread` for the rows from `y`, whose sums stay in registers while all lines pass.
template <int rows>
HWY_INLINE void spread_over(Index y, const View<double>& sum, const In<double>& lines, std::span<const Index> places,
                            const double* middle_tap, Index reach) {
  const D d;
  const Index first = std::ranges::lower_bound(places, y - reach) - places.begin();
  const Index end = std::ranges::lower_bound(places, y + rows + reach) - places.begin();
  for (Index x = 0; x < sum.shape.nx && first < end; x += 2 * lanes) {
    hn::Vec<D> own[rows][2];
    for (int k = 0; k < 2 * rows; ++k) own[k / 2][k % 2] = hn::LoadU(d, &sum(x + k % 2 * lanes, y + k / 2));
    for (Index j = first; j < end; ++j) {
      const auto left = hn::LoadU(d, &lines(x, j));
      const auto right = hn::LoadU(d, &lines(x + lanes, j));
      for (int k = 0; k < rows; ++k) {
        const auto tap = hn::Set(d, middle_tap[y + k - places[j]]);
        own[k][0] = hn::MulAdd(tap, left, own[k][0]);
        own[k][1] = hn::MulAdd(tap, right, own[k][1]);
      }
    }
    for (int k = 0; k < 2 * rows; ++k) hn::StoreU(own[k / 2][k % 2], d, &sum(x + k % 2 * lanes, y + k / 2));
  }
}

inline void add_spread(const View<double>& sum, const In<double>& lines, const std::span<const Index>& places,
                       const double* const& middle_tap, const Index& reach) {
  Index y = 0;
  for (; y + spread_margin < sum.shape.ny; y += spread_margin + 1)
    spread_over<spread_margin + 1>(y, sum, lines, places, middle_tap, reach);
  for (; y < sum.shape.ny; ++y) spread_over<1>(y, sum, lines, places, middle_tap, reach);
}

inline void correlate_columns(const View<double>& out, const In<double>& in, const In<double>& taps,
                              const Index& shift) {
  const D d;
  const Index half = out.shape.nx / 2;
  for (Index x = 0; x < half; x += lanes) {
    for (Index y = 0; y < out.shape.ny; ++y) {
      hn::Vec<D> sums[4] = {hn::Zero(d), hn::Zero(d), hn::Zero(d), hn::Zero(d)};
      const Index end = std::min(in.shape.ny, taps.shape.ny + y - shift);
      for (Index j = std::max<Index>(0, y - shift); j < end; ++j) {
        const double* value = &in(x, j);
        const double* tap = &taps(x, j - y + shift);
        for (int k = 0; k < 4; ++k)
          sums[k] = hn::MulAdd(hn::LoadU(d, value + k / 2 * half), hn::LoadU(d, tap + k % 2 * half), sums[k]);
      }
      hn::StoreU(hn::Sub(sums[0], sums[3]), d, &out(x, y));
      hn::StoreU(hn::Add(sums[1], sums[2]), d, &out(x + half, y));
    }
  }
}

}  // namespace startile::detail::filters::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
#include <startile/codelets/prelude/dispatch.hpp>

namespace startile::detail::filters {

template <class T, class U>
void add_scaled(View<T> sum, In<U> term, double factor) {
  ST_DISPATCH(add_scaled, sum, term, factor);
}
template void add_scaled(View<float>, In<float>, double);
template void add_scaled(View<float>, In<double>, double);
template void add_scaled(View<double>, In<float>, double);
template void add_scaled(View<double>, In<double>, double);

template <class T>
Index count_nonzero(std::span<const T> values) {
  return ST_DISPATCH(count_nonzero, values);
}
template Index count_nonzero(std::span<const float>);
template Index count_nonzero(std::span<const double>);

void add_spread(View<double> sum, In<double> lines, std::span<const Index> places, const double* middle_tap,
                Index reach) {
  ST_DISPATCH(add_spread, sum, lines, places, middle_tap, reach);
}

void correlate_columns(View<double> out, In<double> in, In<double> taps, Index shift) {
  ST_DISPATCH(correlate_columns, out, in, taps, shift);
}

}  // namespace startile::detail::filters
#endif
