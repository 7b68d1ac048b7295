// Starts the kernels of .kernels.h files from the host. A team is a CUDA block or an OpenCL work group. ClTeams here
// and Teams in team.cuh have the same members, so one `launch` in a codelet serves CUDA, HIP and OpenCL.
#pragma once

#include <algorithm>
#include <startile/runtime/worker.hpp>

#if defined(__CUDACC__) || defined(__HIP__)
#define ST_GPU_COMPILER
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

/// Returns the registers that CUDA's launch bounds allow one thread of a kernel. OpenCL sets one limit for a program.
template <class Name>
constexpr int registers_of(Name) {
  constexpr int on_unit = 65536;
  return on_unit / (Name::threads * Name::resident_teams) / 8 * 8;
}

/// Returns the threads in one team of a kernel, on a device whose wavefronts have this many threads.
template <class Name>
constexpr int threads_in_team(int wavefront) {
  return std::max(int{Name::threads}, wavefront);
}

/// Starts the kernels of one OpenCL program.
struct ClTeams {
  ClTeams(const OpenCl& device, ClProgram text)
      : worker(device), program(std::move(text)), wavefront(device.wavefront()) {
    if (wavefront == 64) program.options += " -DST_WAVEFRONT=64";
  }

  OpenCl worker;
  ClProgram program;
  int wavefront;

  /// Starts `across` by `down` teams of a kernel, and returns without waiting. A tile's view becomes a pointer. Every
  /// other argument must have exactly the type of the kernel's parameter.
  template <class Name, class... Arguments>
  void launch(Name, Index across, Index down, const Arguments&... arguments) const {
    const int threads = threads_in_team<Name>(wavefront);
    worker.launch(program, Name::text, {{across * threads, down}, {threads, 1}}, for_kernel(arguments)...);
  }
  /// Returns the value that a kernel receives as its pointer to a tile. A tile always begins at its buffer's start.
  template <class T>
  static void* memory(const ClView<T>& view) {
    return view.buffer;
  }

 private:
  template <class T>
  static const T& for_kernel(const T& value) {
    return value;  // NOLINT(bugprone-return-const-ref-from-parameter): `launch` holds the value.
  }
  template <class T>
  static void* for_kernel(const ClView<T>& view) {
    return memory(view);
  }
};

}  // namespace startile::detail
