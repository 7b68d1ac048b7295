// What a .math.h file needs on CUDA and HIP. Nothing here assumes the width of a warp.
#pragma once

#ifdef STARTILE_HIP
#include <hip/hip_runtime.h>
#else
#include <cuda_runtime.h>
#endif

#include <startile/runtime/worker.hpp>

#define ST_INLINE __device__ __forceinline__
#define ST_FN static ST_INLINE
#define ST_UNROLL _Pragma("unroll")
#define ST_CONSTANT(value) static_cast<scalar>(value)
#define ST_CONSTEXPR static constexpr
#define ST_ZEROS \
  {}
#define ST_GLOBAL

// Caps a kernel's registers so that `resident` blocks of this many threads fit one multiprocessor.
#if !defined(__NVCC__)
// AMD's compiler reads the second bound as wavefronts for each SIMD, and a compute unit has 4 SIMDs of 64 lanes.
// Rounding down leaves a thread more registers.
#define ST_LAUNCH_BOUNDS(threads, resident) \
  __launch_bounds__(threads, ((threads) * (resident) < 4 * 64 ? 1 : (threads) * (resident) / (4 * 64)))
#elif __CUDA_ARCH__ == 750 || (__CUDA_ARCH__ >= 860 && __CUDA_ARCH__ < 890)
// These architectures hold at most 16 blocks, and their assembler ignores a higher bound.
#define ST_LAUNCH_BOUNDS(threads, resident) __launch_bounds__(threads, (resident) < 16 ? (resident) : 16)
#else
#define ST_LAUNCH_BOUNDS(threads, resident) __launch_bounds__(threads, resident)
#endif

namespace startile::gpu {

#ifdef STARTILE_HIP
inline hipStream_t stream_of(const Gpu& gpu) { return static_cast<hipStream_t>(gpu.stream); }
#else
inline cudaStream_t stream_of(const Gpu& gpu) { return static_cast<cudaStream_t>(gpu.stream); }
#endif

template <class T>
using Lane = T;

template <class T>
ST_INLINE T splat(T value) {
  return value;
}
template <class T>
ST_INLINE T lane_negate(T a) {
  return -a;
}
template <class T>
ST_INLINE T lane_if_less(T a, T b, T x, T y) {
  return a < b ? x : y;
}
ST_INLINE double lane_magnitude(double a) { return fabs(a); }
ST_INLINE float lane_magnitude(float a) { return fabsf(a); }
ST_INLINE double lane_arctan(double a) { return atan(a); }
ST_INLINE float lane_arctan(float a) { return atanf(a); }
ST_INLINE double lane_logarithm(double a) { return log(a); }
ST_INLINE float lane_logarithm(float a) { return logf(a); }
ST_INLINE double lane_log_one_plus(double a) { return log1p(a); }
ST_INLINE float lane_log_one_plus(float a) { return log1pf(a); }

// Positive numbers sort as their leading bits do, and the integer units are idle.
ST_INLINE int lane_rank(double a) { return __double2hiint(a); }
ST_INLINE int lane_rank(float a) { return __float_as_int(a); }
ST_INLINE int lane_peak(int a, int b) { return a > b ? a : b; }
ST_INLINE bool lane_below(int a, int limit) { return a < limit; }

// The hardware's estimates skip the library's special cases. In double they have 20 bits or more, and need one step.
#ifdef __NVCC__
#define ST_ESTIMATE(name, type, instruction, constraint, builtin)         \
  ST_INLINE type name(type a) {                                           \
    type result;                                                          \
    asm(instruction " %0, %1;" : "=" constraint(result) : constraint(a)); \
    return result;                                                        \
  }
#else
#define ST_ESTIMATE(name, type, instruction, constraint, builtin) \
  ST_INLINE type name(type a) { return builtin(a); }
#endif
ST_ESTIMATE(rough_inverse_root, double, "rsqrt.approx.ftz.f64", "d", __builtin_amdgcn_rsq)
ST_ESTIMATE(rough_inverse, double, "rcp.approx.ftz.f64", "d", __builtin_amdgcn_rcp)
ST_ESTIMATE(lane_root, float, "sqrt.approx.ftz.f32", "f", __builtin_amdgcn_sqrtf)
ST_ESTIMATE(lane_inverse, float, "rcp.approx.ftz.f32", "f", __builtin_amdgcn_rcpf)
#undef ST_ESTIMATE

ST_INLINE double lane_root(double a) {
  const double estimate = rough_inverse_root(a);
  const double root = a * estimate;
  // Halving by the exponent spares the floating-point unit.
  const double half_estimate = __hiloint2double(__double2hiint(estimate) - (1 << 20), __double2loint(estimate));
  return fma(fma(-root, root, a), half_estimate, root);
}
ST_INLINE double lane_inverse(double a) {
  const double estimate = rough_inverse(a);
  return fma(fma(-a, estimate, 1.0), estimate, estimate);
}
template <class T>
ST_INLINE void lane_invert_both(T& a, T& b) {
  a = lane_inverse(a);
  b = lane_inverse(b);
}

#include <startile/codelets/prelude/pack.inl>

}  // namespace startile::gpu
