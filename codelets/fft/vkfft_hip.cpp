// Host code only, so the C++ compiler takes it: VkFFT compiles its kernels at run time.
#define __HIP_PLATFORM_AMD__
#define VKFFT_BACKEND 2
#include <startile/codelets/fft/vkfft.inl>

namespace startile::detail::fft {

namespace {

template <class T>
struct HipPlan {
  HipPlan(hipStream_t own_stream, const Lines& lines) : stream(own_stream), plan(configuration(), lines) {}

  VkFFTConfiguration configuration() {
    int index = 0;
    if (hipGetDevice(&index) != hipSuccess || hipDeviceGet(&device, index) != hipSuccess) {
      throw MachineError("HIP does not name the worker's device");
    }
    VkFFTConfiguration made = {};
    made.device = &device;
    made.stream = &stream;
    made.num_streams = 1;
    return made;
  }

  hipStream_t stream;
  hipDevice_t device = {};
  void* buffer = nullptr;
  VkPlan<T> plan;
};

}  // namespace

template <class T>
void transform(const Gpu& gpu, const Lines& lines, Index, const View<std::complex<T>>& buffer) {
  auto& own = gpu.cached<HipPlan<T>>(
      VkPlan<T>::key(lines), [&] { return std::make_unique<HipPlan<T>>(static_cast<hipStream_t>(gpu.stream), lines); });
  own.buffer = buffer.data;
  VkFFTLaunchParams launch = {};
  launch.buffer = &own.buffer;
  own.plan.enqueue(launch);
}

template void transform(const Gpu&, const Lines&, Index, const View<std::complex<float>>&);
template void transform(const Gpu&, const Lines&, Index, const View<std::complex<double>>&);

}  // namespace startile::detail::fft
