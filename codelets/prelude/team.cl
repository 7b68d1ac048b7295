// What a .kernels.h file needs in OpenCL C 1.2: see team.cuh. Build with -DST_BITS=32 or 64, and with
// -DST_EXACT to fuse no product with a sum. It may follow opencl.cl.
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#ifdef ST_EXACT
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#pragma OPENCL FP_CONTRACT OFF
#else
#pragma OPENCL FP_CONTRACT ON
#endif

#define ST_KERNEL __kernel void
#define ST_UNROLL_IN_HARDWARE
#define ST_SHARED __local
#define ST_LOCAL __local
#define ST_RESTRICT restrict
#define ST_KEEP_LOOP _Pragma("unroll 1")
#define ST_FUSED(a, b, c) fma(a, b, c)
#define ST_NOT_INLINED static __attribute__((noinline))

#ifndef ST_WAVEFRONT
#define ST_WAVEFRONT 32
#endif

#ifndef ST_SCALAR
#define ST_CONSTANT(value) ((scalar)(value))
#if ST_BITS == 64
typedef double scalar;
#else
typedef float scalar;
#endif
#endif

#if ST_BITS == 64
#define add_atomically add_doubles_atomically
#else
#define add_atomically add_floats_atomically
#endif

#define team_thread() ((int)get_local_id(0))
#define team_x() ((int)get_group_id(0))
#define team_y() ((int)get_group_id(1))
#define team_barrier() barrier(CLK_LOCAL_MEM_FENCE)
#define team_sync() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#define count_locally atomic_inc
#define raise_locally atomic_max
#define add_count atomic_add
#define raise_globally atomic_max
#define add_locally atomic_add
#define add_long atom_add
#define raise_long(most, value) atom_max((__global unsigned long*)(most), value)
#define long_of as_long
#define high_bits_of(value) ((int)(as_long(value) >> 32))
#define low_bits_of(value) ((int)as_long(value))
#define double_from(high, low) as_double(upsample((int)(high), (unsigned)(low)))
#define float_of as_float
#define double_of as_double
#define bits_of as_int

#if defined(__NV_CL_C_VERSION) && !defined(BEFORE_VOLTA)
// NVIDIA's compiler takes PTX, which has what OpenCL C 1.2 lacks.
ST_FN unsigned warp_vote(bool yes) {
  unsigned votes;
  asm volatile("{ .reg .pred p; setp.ne.s32 p, %1, 0; vote.sync.ballot.b32 %0, p, -1; }" : "=r"(votes) : "r"((int)yes));
  return votes;
}
ST_FN unsigned team_vote(bool yes, __local unsigned* workspace) {
  team_barrier();
  return warp_vote(yes);
}
#define ST_NEIGHBOURS 32
ST_FN bool any_neighbour(bool yes) { return warp_vote(yes) != 0; }
ST_FN long from_neighbour(long value, int bits) {
  int high;
  int low;
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(high) : "r"((int)(value >> 32)), "r"(bits));
  asm volatile("shfl.sync.bfly.b32 %0, %1, %2, 31, -1;" : "=r"(low) : "r"((int)value), "r"(bits));
  return upsample(high, (unsigned)low);
}
// Without the rounding's name, the assembler may fuse it.
ST_FN double rounded_product(double a, double b) {
  double product;
  asm("mul.rn.f64 %0, %1, %2;" : "=d"(product) : "d"(a), "d"(b));
  return product;
}
ST_FN int take_ticket(__global int* counters, int which) {
  unsigned active;
  unsigned peers;
  asm volatile("activemask.b32 %0;" : "=r"(active));
  asm volatile("match.any.sync.b32 %0, %1, %2;" : "=r"(peers) : "r"(which), "r"(active));
  const int rank = popcount(peers & ((1U << (team_thread() % 32)) - 1));
  const int own = rank == 0 ? atomic_add(counters + which, popcount(peers)) : 0;
  int first;
  asm volatile("shfl.sync.idx.b32 %0, %1, %2, 31, %3;"
               : "=r"(first)
               : "r"(own), "r"(31 - clz(peers & -peers)), "r"(peers));
  return first + rank;
}
ST_FN void add_float(__global float* sum, float term) {
  asm volatile("red.global.add.f32 [%0], %1;" : : "l"(sum), "f"(term));
}
ST_FN void add_double(__global double* sum, double term) {
  asm volatile("red.global.add.f64 [%0], %1;" : : "l"(sum), "d"(term));
}
#else
ST_FN unsigned team_vote(bool yes, __local unsigned* workspace) {
  if (team_thread() == 0) *workspace = 0;
  team_barrier();
  if (yes) atomic_or(workspace, 1U << (team_thread() % 32));
  team_barrier();
  return *workspace;
}
#define ST_NEIGHBOURS 1
ST_FN bool any_neighbour(bool yes) { return yes; }
ST_FN long from_neighbour(long value, int bits) { return value; }
ST_FN double rounded_product(double a, double b) { return a * b; }
ST_FN int take_ticket(__global int* counters, int which) { return atomic_inc(counters + which); }
#if defined(__gfx90a__) || defined(__gfx942__)
// AMD's MI200 and MI300 add in hardware. That is safe here, because every buffer lies in the card's own memory.
ST_FN void add_float(__global float* sum, float term) { __builtin_amdgcn_global_atomic_fadd_f32(sum, term); }
ST_FN void add_double(__global double* sum, double term) { __builtin_amdgcn_global_atomic_fadd_f64(sum, term); }
#else
ST_FN void add_float(__global float* sum, float term) {
  for (int seen = as_int(*sum), expected = ~seen; seen != expected;) {
    expected = seen;
    seen = atomic_cmpxchg((volatile __global int*)sum, expected, as_int(as_float(expected) + term));
  }
}
ST_FN void add_double(__global double* sum, double term) {
  for (long seen = as_long(*sum), expected = ~seen; seen != expected;) {
    expected = seen;
    seen = atom_cmpxchg((volatile __global long*)sum, expected, as_long(as_double(expected) + term));
  }
}
#endif
#endif

ST_FN void add_floats_atomically(__global float* pair, float first, float second) {
  add_float(pair, first);
  add_float(pair + 1, second);
}
ST_FN void add_doubles_atomically(__global double* pair, double first, double second) {
  add_double(pair, first);
  add_double(pair + 1, second);
}
