// The `real` of the CPU and GPU back ends: N values that go through the maths side by side, so that their latencies
// overlap. A value is a Lane<T>: one number on a GPU, and one vector on a CPU.
//
// It has no include guard, because Highway compiles it once for each instruction set. The prelude that includes it
// defines ST_INLINE, ST_UNROLL, Lane, splat and the lane_ functions. opencl.cl offers the same operations.

template <class T, int N>
struct Pack {
  Lane<T> lane[N];  // NOLINT(modernize-avoid-c-arrays): std::array is not for devices.

  Pack() = default;
  ST_INLINE Pack(T value) {  // NOLINT(google-explicit-constructor): scalars mix freely with packs.
    ST_UNROLL for (int n = 0; n < N; ++n) lane[n] = splat(value);
  }

#define ST_EACH(value)                                          \
  Pack each;                                                    \
  ST_UNROLL for (int n = 0; n < N; ++n) each.lane[n] = (value); \
  return each

  ST_INLINE friend Pack operator+(const Pack& a, const Pack& b) { ST_EACH(a.lane[n] + b.lane[n]); }
  ST_INLINE friend Pack operator-(const Pack& a, const Pack& b) { ST_EACH(a.lane[n] - b.lane[n]); }
  ST_INLINE friend Pack operator*(const Pack& a, const Pack& b) { ST_EACH(a.lane[n] * b.lane[n]); }
  ST_INLINE friend Pack operator-(const Pack& a) { ST_EACH(lane_negate(a.lane[n])); }
  ST_INLINE friend Pack magnitude(const Pack& a) { ST_EACH(lane_magnitude(a.lane[n])); }
  /// x where a < b, else y.
  ST_INLINE friend Pack if_less(const Pack& a, const Pack& b, const Pack& x, const Pack& y) {
    ST_EACH(lane_if_less(a.lane[n], b.lane[n], x.lane[n], y.lane[n]));
  }
  // These two take positive, normal numbers, and are good to 1e-12 in double and two units of the last place in float.
  ST_INLINE friend Pack root(const Pack& a) { ST_EACH(lane_root(a.lane[n])); }
  ST_INLINE friend Pack inverse(const Pack& a) { ST_EACH(lane_inverse(a.lane[n])); }
  ST_INLINE friend Pack arctan(const Pack& a) { ST_EACH(lane_arctan(a.lane[n])); }
  ST_INLINE friend Pack logarithm(const Pack& a) { ST_EACH(lane_logarithm(a.lane[n])); }
  ST_INLINE friend Pack log_one_plus(const Pack& a) { ST_EACH(lane_log_one_plus(a.lane[n])); }

#undef ST_EACH

  ST_INLINE friend Lane<T> lane_of(const Pack& a, int n) { return a.lane[n]; }
  ST_INLINE friend void set_lane(Pack* a, int n, Lane<T> value) { a->lane[n] = value; }
  /// Replaces both by their inverses, with one division where that is faster.
  ST_INLINE friend void invert_both(Pack* a, Pack* b) {
    ST_UNROLL for (int n = 0; n < N; ++n) lane_invert_both(a->lane[n], b->lane[n]);
  }
  /// Whether all of a and b, which are not negative, are under the limit. It may say no within 1e-6 of the limit.
  ST_INLINE friend bool all_below(const Pack& a, const Pack& b, T limit) {
    auto peak = lane_peak(lane_rank(a.lane[0]), lane_rank(b.lane[0]));
    ST_UNROLL for (int n = 1; n < N; ++n) peak = lane_peak(peak, lane_peak(lane_rank(a.lane[n]), lane_rank(b.lane[n])));
    return lane_below(peak, lane_rank(splat(limit)));
  }
};
