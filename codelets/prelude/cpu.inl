// What a .math.h file needs on a CPU. Include it inside HWY_NAMESPACE, after highway.h and contrib/math/math-inl.h.

namespace hn = hwy::HWY_NAMESPACE;

#ifndef ST_INLINE
#undef ST_FN  // plain.hpp may have come first.
#undef ST_UNROLL
#undef ST_CONSTANT
#define ST_INLINE HWY_ATTR HWY_INLINE
#define ST_FN static ST_INLINE
#define ST_UNROLL _Pragma("GCC unroll 16")
#define ST_CONSTANT(value) static_cast<scalar>(value)
#endif

template <class T>
using Lane = hn::Vec<hn::ScalableTag<T>>;
template <class T>
constexpr int lane_width = static_cast<int>(hn::MaxLanes(hn::ScalableTag<T>()));

template <class T>
ST_INLINE Lane<T> splat(T value) {
  return hn::Set(hn::ScalableTag<T>(), value);
}
template <class V>
ST_INLINE V lane_negate(V a) {
  return hn::Neg(a);
}
template <class V>
ST_INLINE V lane_magnitude(V a) {
  return hn::Abs(a);
}
template <class V>
ST_INLINE V lane_if_less(V a, V b, V x, V y) {
  return hn::IfThenElse(hn::Lt(a, b), x, y);
}
template <class V>
ST_INLINE V lane_rank(V a) {
  return a;
}
template <class V>
ST_INLINE V lane_peak(V a, V b) {
  return hn::Max(a, b);
}
template <class V>
ST_INLINE bool lane_below(V a, V limit) {
  return hn::AllFalse(hn::DFromV<V>(), hn::Ge(a, limit));
}
template <class V>
HWY_NOINLINE V lane_arctan(V a) {
  return hn::Atan(hn::DFromV<V>(), a);
}
template <class V>
HWY_NOINLINE V lane_logarithm(V a) {
  return hn::Log(hn::DFromV<V>(), a);
}
template <class V>
HWY_NOINLINE V lane_log_one_plus(V a) {
  return hn::Log1p(hn::DFromV<V>(), a);
}

#if HWY_TARGET == HWY_AVX3
// The divider is slow at this width, so start from the 14-bit estimates.
ST_INLINE Lane<double> lane_root(Lane<double> a) {
  const Lane<double> estimate{_mm512_rsqrt14_pd(a.raw)};
  const Lane<double> root = a * estimate;
  const Lane<double> miss = splat(1.0) - root * estimate;
  return root + root * miss * (splat(0.5) + splat(0.375) * miss);
}
ST_INLINE Lane<float> lane_root(Lane<float> a) {
  const Lane<float> estimate = hn::ApproximateReciprocalSqrt(a);
  const Lane<float> root = a * estimate;
  return root + (a - root * root) * (splat(0.5F) * estimate);
}
ST_INLINE Lane<float> lane_inverse(Lane<float> a) {
  const Lane<float> estimate = hn::ApproximateReciprocal(a);
  return estimate + estimate * (splat(1.0F) - a * estimate);
}
#else
template <class V>
ST_INLINE V lane_root(V a) {
  return hn::Sqrt(a);
}
ST_INLINE Lane<float> lane_inverse(Lane<float> a) { return splat(1.0F) / a; }
#endif
ST_INLINE Lane<double> lane_inverse(Lane<double> a) { return splat(1.0) / a; }

ST_INLINE void lane_invert_both(Lane<double>& a, Lane<double>& b) {
  const Lane<double> both = lane_inverse(a * b);
  const Lane<double> of_a = both * b;
  b = both * a;
  a = of_a;
}
// The product could leave float's range.
ST_INLINE void lane_invert_both(Lane<float>& a, Lane<float>& b) {
  a = lane_inverse(a);
  b = lane_inverse(b);
}

#include <startile/codelets/prelude/pack.inl>
