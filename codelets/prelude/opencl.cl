// What a .math.h file needs in OpenCL C 1.2: see pack.inl. Build with -DST_BITS=32 or 64, and -DST_WIDTH=1, 2, 4 or 8.

#define ST_PASTE(a, b) a##b
#define ST_JOIN(a, b) ST_PASTE(a, b)

#if ST_BITS == 64
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#define ST_SCALAR double
#define ST_CONSTANT(value) ((double)(value))
#else
#define ST_SCALAR float
#define ST_CONSTANT(value) ((float)(value))
#endif
#pragma OPENCL FP_CONTRACT ON

typedef ST_SCALAR scalar;
#if ST_WIDTH == 1
typedef scalar real;
#define ST_ALL(truths) (truths)
#else
typedef ST_JOIN(ST_SCALAR, ST_WIDTH) real;
#define ST_ALL(truths) all(truths)
#endif
typedef union {
  real all;
  scalar lane[ST_WIDTH];
} Lanes;

ST_FN scalar lane_of(real a, int n) {
  const Lanes each = {a};
  return each.lane[n];
}
ST_FN void set_lane(real* a, int n, scalar value) {
  Lanes each = {*a};
  each.lane[n] = value;
  *a = each.all;
}
ST_FN real magnitude(real a) { return fabs(a); }
ST_FN real if_less(real a, real b, real x, real y) { return isless(a, b) ? x : y; }
ST_FN real arctan(real a) { return atan(a); }
ST_FN real logarithm(real a) { return log(a); }
ST_FN real log_one_plus(real a) { return log1p(a); }

#ifdef __NV_CL_C_VERSION
// NVIDIA's compiler takes PTX, which reaches the hardware's estimates as gpu.cuh does.
#if ST_BITS == 64
ST_FN double lane_root(double a) {
  double estimate;
  asm("rsqrt.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(a));
  const double root = a * estimate;
  return fma(fma(-root, root, a), as_double(as_int2(estimate) - (int2)(0, 1 << 20)), root);
}
ST_FN double lane_inverse(double a) {
  double estimate;
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(a));
  return fma(fma(-a, estimate, 1.0), estimate, estimate);
}
ST_FN int lane_rank(double a) { return as_int2(a).y; }
#else
ST_FN float lane_root(float a) {
  float result;
  asm("sqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(a));
  return result;
}
ST_FN float lane_inverse(float a) {
  float result;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(a));
  return result;
}
ST_FN int lane_rank(float a) { return as_int(a); }
#endif

ST_FN real root(real a) {
  Lanes each = {a};
  ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) each.lane[n] = lane_root(each.lane[n]);
  return each.all;
}
ST_FN real inverse(real a) {
  Lanes each = {a};
  ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) each.lane[n] = lane_inverse(each.lane[n]);
  return each.all;
}
ST_FN bool all_below(real a, real b, scalar limit) {
  const Lanes first = {a};
  const Lanes second = {b};
  int peak = 0;
  ST_UNROLL for (int n = 0; n < ST_WIDTH; ++n) peak =
      max(peak, max(lane_rank(first.lane[n]), lane_rank(second.lane[n])));
  return peak < lane_rank(limit);
}
#else
ST_FN real root(real a) { return sqrt(a); }
ST_FN real inverse(real a) { return ST_CONSTANT(1) / a; }
ST_FN bool all_below(real a, real b, scalar limit) { return ST_ALL((a < limit) & (b < limit)); }
#endif

ST_FN void invert_both(real* a, real* b) {
  *a = inverse(*a);
  *b = inverse(*b);
}
