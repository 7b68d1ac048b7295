// The host's side of .kernels.h files. Code that takes its `Teams` as a template parameter starts the same kernels in
// the same way on CUDA, HIP and OpenCL.
#pragma once

#include <algorithm>
#include <startile/runtime/worker.hpp>

#if defined(__CUDACC__) || defined(__HIP__)
#define ST_DEVICE_ONLY __device__ inline __attribute__((always_inline))  // HIP's headers may come later.
#else
#define ST_DEVICE_ONLY
#endif

/// Declares the constant `name`, which stands for that kernel in `launch`. `resident` is how many of its teams should
/// fit one multiprocessor, which caps the registers. A team is never less than a wavefront: a kernel that is declared
/// with 32 threads is started with ST_WAVEFRONT threads, and must be written for both 32 and 64.
#define ST_KERNEL_NAME(name, team_threads, resident)          \
  struct name##_kernel {                                      \
    static constexpr auto text = #name;                       \
    static constexpr int threads = team_threads;              \
    static constexpr int resident_teams = resident;           \
    template <class Kernels, class... Arguments>              \
    static ST_DEVICE_ONLY void call(Arguments... arguments) { \
      Kernels::name(arguments...);                            \
    }                                                         \
  };                                                          \
  inline constexpr name##_kernel name {}

/// The resident teams of a kernel that local memory limits. One of AMD's compute units has only 64 KiB, and their
/// compiler warns of a bound that cannot be met.
#ifdef STARTILE_HIP
#define ST_RESIDENT(on_nvidia, on_amd) on_amd
#else
#define ST_RESIDENT(on_nvidia, on_amd) on_nvidia
#endif

namespace startile::detail {

/// What CUDA's launch bounds allow a thread of that kernel. OpenCL has one limit for a whole program.
template <class Name>
constexpr int registers_of(Name) {
  constexpr int on_unit = 65536;
  return on_unit / (Name::threads * Name::resident_teams) / 8 * 8;
}

/// The threads in a team of that kernel, on a device with wavefronts of this width.
template <class Name>
constexpr int threads_in_team(int wavefront) {
  return std::max(int{Name::threads}, wavefront);
}

struct ClTeams {
  ClTeams(const OpenCl& device, ClProgram text)
      : worker(device), program(std::move(text)), wavefront(device.wavefront()) {
    if (wavefront == 64) program.options += " -DST_WAVEFRONT=64";
  }

  OpenCl worker;
  ClProgram program;
  int wavefront;

  /// The arguments' types must be exactly the kernel's.
  template <class Name, class... Arguments>
  void launch(Name, Index across, Index down, const Arguments&... arguments) const {
    const int threads = threads_in_team<Name>(wavefront);
    worker.launch(program, Name::text, {{across * threads, down}, {threads, 1}}, arguments...);
  }
  /// A tile always starts its buffer.
  template <class T>
  static void* memory(const ClView<T>& view) {
    return view.buffer;
  }
};

}  // namespace startile::detail
