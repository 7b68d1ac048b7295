// cuFFT is hundreds of megabytes, so it is loaded by the first transform and not by the program's start.
#include <cufft.h>

#include <algorithm>
#include <startile/codelets/fft/fft.hpp>
#include <startile/runtime/detail/system/shared_library.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail::fft {

namespace {

struct CuFft {
  std::string file = "libcufft.so." + std::to_string(CUFFT_VER_MAJOR);
  SharedLibrary library{{file}};  // Beside the CUDA runtime, which is on the program's search path.
#define ST_FIND(name) decltype(::name)* name = library.find<decltype(::name)>(#name)
  ST_FIND(cufftPlan1d);
  ST_FIND(cufftSetStream);
  ST_FIND(cufftExecC2C);
  ST_FIND(cufftExecZ2Z);
  ST_FIND(cufftDestroy);
#undef ST_FIND
};

const CuFft& cufft() {
  static const CuFft loaded;
  return loaded;
}

void check(cufftResult result) {
  if (result != CUFFT_SUCCESS) throw MachineError("cuFFT failed with error " + std::to_string(result));
}

template <class T>
struct Plan {
  Plan(Index length, Index count) {
    check(cufft().cufftPlan1d(&handle, static_cast<int>(length), sizeof(T) == 8 ? CUFFT_Z2Z : CUFFT_C2C,
                              static_cast<int>(count)));
  }
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;
  ~Plan() { cufft().cufftDestroy(handle); }

  cufftHandle handle = 0;
};

}  // namespace

template <class T>
void transform(const Gpu& gpu, const Lines& lines, Index count, const View<std::complex<T>>& buffer) {
  // Few plans serve all counts. Long lines need fewer still, since each of their plans holds a workspace.
  const Index steps = lines.length * sizeof(T) > 65536 ? 4 : 64;
  count = std::min(lines.capacity, round_up(count, ceil_div(lines.capacity, steps)));
  const cufftHandle plan = gpu.cached<Plan<T>>(std::to_string(lines.length) + ' ' + std::to_string(count),
                                               [&] { return std::make_unique<Plan<T>>(lines.length, count); })
                               .handle;
  check(cufft().cufftSetStream(plan, static_cast<cudaStream_t>(gpu.stream)));
  if constexpr (sizeof(T) == 8) {
    auto* data = reinterpret_cast<cufftDoubleComplex*>(buffer.data);
    check(cufft().cufftExecZ2Z(plan, data, data, static_cast<int>(lines.sign)));
  } else {
    auto* data = reinterpret_cast<cufftComplex*>(buffer.data);
    check(cufft().cufftExecC2C(plan, data, data, static_cast<int>(lines.sign)));
  }
}

template void transform(const Gpu&, const Lines&, Index, const View<std::complex<float>>&);
template void transform(const Gpu&, const Lines&, Index, const View<std::complex<double>>&);

}  // namespace startile::detail::fft
