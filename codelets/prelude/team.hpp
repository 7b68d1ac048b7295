// The host's side of .kernels.h files. Code that takes its `Teams` as a template parameter starts the same kernels in
// the same way on CUDA, HIP and OpenCL.
#pragma once

#include <startile/runtime/worker.hpp>

#if defined(__CUDACC__) || defined(__HIP__)
#define ST_DEVICE_ONLY __device__ inline __attribute__((always_inline))  // HIP's headers may come later.
#else
#define ST_DEVICE_ONLY
#endif

/// Declares the constant `name`, which stands for that kernel in `launch`. `resident` is how many of its teams should
/// fit one multiprocessor, which caps the registers.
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

namespace startile::detail {

/// What CUDA's launch bounds allow a thread of that kernel. OpenCL has one limit for a whole program.
template <class Name>
constexpr int registers_of(Name) {
  constexpr int on_unit = 65536;
  return on_unit / (Name::threads * Name::resident_teams) / 8 * 8;
}

struct ClTeams {
  OpenCl worker;
  ClProgram program;

  /// The arguments' types must be exactly the kernel's.
  template <class Name, class... Arguments>
  void launch(Name, Index across, Index down, const Arguments&... arguments) const {
    worker.launch(program, Name::text, {{across * Name::threads, down}, {Name::threads, 1}}, arguments...);
  }
  /// A tile always starts its buffer.
  template <class T>
  static void* memory(const ClView<T>& view) {
    return view.buffer;
  }
};

}  // namespace startile::detail
