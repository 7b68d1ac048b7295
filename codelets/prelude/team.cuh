// What a .kernels.h file needs on CUDA and HIP. Such a file holds whole kernels, for teams of threads that share local
// memory, in the subset that OpenCL C has too: team.cl offers the same operations.
#pragma once

#include <startile/codelets/prelude/gpu.cuh>
#include <startile/codelets/prelude/team.hpp>

#define ST_KERNEL static ST_INLINE void
#define ST_SHARED __shared__
#define ST_LOCAL
#define ST_RESTRICT __restrict__
#define ST_KEEP_LOOP _Pragma("unroll 1")
#define ST_UNROLL_IN_HARDWARE
#define ST_FUSED(a, b, c) fma(a, b, c)
#define ST_NOT_INLINED static __device__ __attribute__((noinline))
#define ST_NEIGHBOURS 32
// The smallest team. One HIP build may serve cards of both widths, so on a Radeon such a team is two wavefronts of 32.
#ifdef STARTILE_HIP
#define ST_WAVEFRONT 64
#else
#define ST_WAVEFRONT 32
#endif

namespace startile::gpu {

ST_INLINE int team_thread() { return static_cast<int>(threadIdx.x); }
ST_INLINE int team_x() { return static_cast<int>(blockIdx.x); }
ST_INLINE int team_y() { return static_cast<int>(blockIdx.y); }
ST_INLINE void team_barrier() { __syncthreads(); }
/// A barrier after which the team's threads also see what each other wrote to global memory.
ST_INLINE void team_sync() { __syncthreads(); }

/// For a team of ST_WAVEFRONT: a bit for each of the first 32 threads that says yes. In a team of 64, thread 32 + n
/// must vote as thread n does. The vote is a barrier too.
ST_INLINE unsigned team_vote(bool yes, unsigned*) {
  __syncthreads();
#ifdef __NVCC__
  return __ballot_sync(~0U, yes);
#else
  return static_cast<unsigned>(__ballot(yes));
#endif
}

/// These two functions work among ST_NEIGHBOURS threads, which must all make the call. `from_neighbour` returns the
/// value of the thread whose number differs from the caller's in `bits`.
#ifdef __NVCC__
ST_INLINE bool any_neighbour(bool yes) { return __any_sync(~0U, yes) != 0; }
ST_INLINE long from_neighbour(long value, int bits) { return __shfl_xor_sync(~0U, value, bits); }
#else
ST_INLINE bool any_neighbour(bool yes) { return static_cast<unsigned>(__ballot(yes) >> (__lane_id() & 32)) != 0; }
ST_INLINE long from_neighbour(long value, int bits) { return __shfl_xor(value, bits); }
#endif

/// Adds one to a counter, and returns its earlier value. Neighbouring threads with one counter share an atomic add.
ST_INLINE int take_ticket(int* counters, int which) {
#ifdef __NVCC__
  const unsigned peers = __match_any_sync(__activemask(), which);
  const int rank = __popc(peers & ((1U << (threadIdx.x % 32)) - 1));
  const int first = rank == 0 ? atomicAdd(counters + which, __popc(peers)) : 0;
  return __shfl_sync(peers, first, __ffs(peers) - 1) + rank;
#else
  return atomicAdd(counters + which, 1);
#endif
}

/// Atomic updates. The functions named `..._locally` take a counter in local memory, and the others in global memory.
ST_INLINE void count_locally(int* counter) { atomicAdd(counter, 1); }
ST_INLINE void raise_locally(int* most, int value) { atomicMax(most, value); }
ST_INLINE void add_count(int* counter, int count) { atomicAdd(counter, count); }
ST_INLINE void raise_globally(int* most, int value) { atomicMax(most, value); }
ST_INLINE unsigned add_locally(unsigned* counter, unsigned count) { return atomicAdd(counter, count); }
ST_INLINE void add_long(long* sum, long term) { atomicAdd(reinterpret_cast<unsigned long long*>(sum), term); }
/// Raises `most` to `value` atomically, comparing the two as unsigned numbers.
ST_INLINE void raise_long(long* most, unsigned long value) {
  atomicMax(reinterpret_cast<unsigned long long*>(most), static_cast<unsigned long long>(value));
}
ST_INLINE long long_of(double value) { return __double_as_longlong(value); }
ST_INLINE int high_bits_of(double value) { return __double2hiint(value); }
ST_INLINE int low_bits_of(double value) { return __double2loint(value); }
ST_INLINE double double_from(int high, int low) { return __hiloint2double(high, low); }
/// Returns a product that the compiler never fuses with a sum, provided that the file is built as EXACT.
ST_INLINE double rounded_product(double a, double b) { return a * b; }
ST_INLINE float float_of(int bits) { return __int_as_float(bits); }
ST_INLINE double double_of(long bits) { return __longlong_as_double(bits); }
ST_INLINE int bits_of(float value) { return __float_as_int(value); }

/// On AMD's cards, these sums use the hardware's atomic add if the file is built with HARDWARE_ATOMICS (see
/// GpuSources.cmake). They must then go to the graph's own tiles, never to an array that the caller holds on the GPU.
ST_INLINE void add_float(float* sum, float term) { atomicAdd(sum, term); }
ST_INLINE void add_double(double* sum, double term) { atomicAdd(sum, term); }

/// Adds atomically to two neighbouring numbers, which must be aligned as a pair.
ST_INLINE void add_atomically(double* pair, double first, double second) {
  atomicAdd(pair, first);
  atomicAdd(pair + 1, second);
}
ST_INLINE void add_atomically(float* pair, float first, float second) {
#if __CUDA_ARCH__ >= 900
  atomicAdd(reinterpret_cast<float2*>(pair), make_float2(first, second));
#else
  atomicAdd(pair, first);
  atomicAdd(pair + 1, second);
#endif
}
ST_INLINE void add_doubles_atomically(double* pair, double first, double second) {
  add_atomically(pair, first, second);
}

template <class Name>
inline constexpr int threads_of = detail::threads_in_team<Name>(ST_WAVEFRONT);

template <class Kernels, class Name, class... Arguments>
__global__ void ST_LAUNCH_BOUNDS(threads_of<Name>, Name::resident_teams) team_entry(Arguments... arguments) {
  Name::template call<Kernels>(arguments...);
}

/// A device address, which becomes whatever pointer a kernel takes, as a cl_mem does.
struct Address {
  const void* value = nullptr;
  template <class T>
  ST_INLINE operator T*() const {
    return static_cast<T*>(const_cast<void*>(value));
  }
};

/// Starts the kernels of a struct that has included a .kernels.h file. ClTeams in team.hpp describes the members.
template <class Kernels>
struct Teams {
  Gpu worker;

  template <class Name, class... Arguments>
  void launch(Name, Index across, Index down, const Arguments&... arguments) const {
    if (across == 0 || down == 0) return;
    const dim3 teams(static_cast<unsigned>(across), static_cast<unsigned>(down));
    team_entry<Kernels, Name><<<teams, threads_of<Name>, 0, stream_of(worker)>>>(for_kernel(arguments)...);
  }
  template <class T>
  static Address memory(const View<T>& view) {
    Address address;
    address.value = view.data;
    return address;
  }

 private:
  template <class T>
  static auto for_kernel(const T& argument) {
    if constexpr (requires { argument.plane_stride; }) {
      return memory(argument);
    } else {
      return argument;
    }
  }
};

}  // namespace startile::gpu
