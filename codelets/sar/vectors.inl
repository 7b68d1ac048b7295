// The SAR maths on a CPU's vectors. Include it inside HWY_NAMESPACE, after prelude/cpu.inl.

#define ST_GLOBAL
#define ST_KEEP_LOOP
#include <startile/codelets/sar/loops.math.h>

// Two vectors of doubles fill one of floats. Four give the long chains of a polynomial something to overlap with.
constexpr int wide_vectors = 4;
using wide = Pack<double, wide_vectors>;
using real = Pack<float, 1>;
constexpr int wide_size = wide_vectors * lane_width<double>;
constexpr int real_size = lane_width<float>;
constexpr hn::ScalableTag<double> doubles;
constexpr hn::ScalableTag<float> floats;
constexpr hn::Rebind<std::int32_t, hn::ScalableTag<double>> ints_of_doubles;

#define ST_EACH_VECTOR(value)                                              \
  wide each;                                                               \
  ST_UNROLL for (int n = 0; n < wide_vectors; ++n) each.lane[n] = (value); \
  return each

ST_FN wide rounded_down(const wide& a) { ST_EACH_VECTOR(hn::Floor(a.lane[n])); }
ST_FN wide nearest(const wide& a) { ST_EACH_VECTOR(hn::Round(a.lane[n])); }
ST_FN wide looked_up(const double* table, const wide& at) {
  ST_EACH_VECTOR(hn::GatherIndex(
      doubles, table,
      hn::PromoteTo(hn::RebindToSigned<hn::ScalableTag<double>>(), hn::DemoteTo(ints_of_doubles, at.lane[n]))));
}
ST_FN wide loaded(const double* from) { ST_EACH_VECTOR(hn::LoadU(doubles, from + Index{n} * lane_width<double>)); }
/// first, first + 1, and so on.
ST_FN wide counted_from(Index first) {
  ST_EACH_VECTOR(splat(static_cast<double>(first)) + hn::Iota(doubles, n * lane_width<double>));
}

#undef ST_EACH_VECTOR

/// Stores doubles as floats or as ints.
template <class T>
ST_INLINE void store_narrowed(const wide& a, T* to) {
  constexpr hn::Rebind<T, hn::ScalableTag<double>> narrow_lanes;
  ST_UNROLL for (int n = 0; n < wide_vectors; ++n) {
    hn::StoreU(hn::DemoteTo(narrow_lanes, a.lane[n]), narrow_lanes, to + Index{n} * lane_width<double>);
  }
}

ST_FN real loaded(const float* from) {
  real value;
  value.lane[0] = hn::LoadU(floats, from);
  return value;
}
ST_FN void store(const real& value, float* to) { hn::StoreU(value.lane[0], floats, to); }

ST_FN float float_of(int bits) { return __builtin_bit_cast(float, bits); }
ST_FN int bits_of(float value) { return __builtin_bit_cast(int, value); }
using std::sqrt;

// clang-format off
#include <startile/codelets/sar/pixels.math.h>
#include <startile/codelets/sar/resample.math.h>
// clang-format on

/// Calls `call(std::integral_constant)` with a complex type, so that a loop over its pixels is vectorised.
template <class Call>
ST_INLINE void with_complex_type(int type, Call call) {
  if (type == COMPLEX64) call(std::integral_constant<int, COMPLEX64>());
  if (type == COMPLEX_INT16) call(std::integral_constant<int, COMPLEX_INT16>());
  if (type == COMPLEX_FLOAT16) call(std::integral_constant<int, COMPLEX_FLOAT16>());
}

/// Lines are taken in runs of this many pixels.
constexpr int run_length = 256;
template <class T>
struct alignas(64) Run : std::array<T, run_length + wide_size> {};

/// A run of a row as two rows of floats.
ST_FN void split_pixels(int type, const Word* row, Index count, float* HWY_RESTRICT re, float* HWY_RESTRICT im) {
  with_complex_type(type, [&](auto known) HWY_ATTR {
    for (Index x = 0; x < count; ++x) {
      const Pixel pixel = pixel_at(known, row, x);
      re[x] = pixel.re;
      im[x] = pixel.im;
    }
  });
}
