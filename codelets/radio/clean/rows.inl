// Sums and minima over rows of floats, for one of Highway's targets.

namespace hn = hwy::HWY_NAMESPACE;
using Floats = hn::ScalableTag<float>;
inline constexpr Index float_lanes = hn::MaxLanes(Floats());

/// Sets each of `length` elements of `to` to the fold of `count` rows that lie `stride` apart. The fold starts from the
/// elements of `start`, or from 0 if that is null. `fold(tag, so far, row's number, values)` returns the next value.
template <class Fold>
HWY_INLINE void fold_rows(const float* start, const float* rows, Index stride, Index count, Index length, float* to,
                          Fold fold) {
  Index at = 0;
  const auto sweep = [&]<Index chains>(auto d) HWY_ATTR {
    constexpr Index lanes = hn::MaxLanes(decltype(d)());
    for (; at + chains * lanes <= length; at += chains * lanes) {
      std::array<hn::Vec<decltype(d)>, chains> own;
      for (Index c = 0; c < chains; ++c) own[c] = start != nullptr ? hn::LoadU(d, start + at + c * lanes) : hn::Zero(d);
      for (Index k = 0; k < count; ++k) {
        for (Index c = 0; c < chains; ++c)
          own[c] = fold(d, own[c], k, hn::LoadU(d, rows + k * stride + at + c * lanes));
      }
      for (Index c = 0; c < chains; ++c) hn::StoreU(own[c], d, to + at + c * lanes);
    }
  };
  sweep.template operator()<8>(Floats());
  sweep.template operator()<1>(Floats());
  sweep.template operator()<1>(hn::CappedTag<float, 1>());
}

/// Adds the rows, each times its factor.
HWY_NOINLINE inline void add_rows(const float* start, const float* factors, const float* rows, Index stride,
                                  Index count, Index length, float* to) {
  fold_rows(start, rows, stride, count, length, to, [factors](auto d, auto sum, Index k, auto values) HWY_ATTR {
    return hn::MulAdd(hn::Set(d, factors[k]), values, sum);
  });
}
