// Complex transforms of dense lines, for use inside a codelet: FFTW, cuFFT or VkFFT. Each worker keeps its plans.
#pragma once

#include <complex>
#include <startile/runtime/worker.hpp>

namespace startile::detail::fft {

/// The sign of the exponent. Neither direction divides by the length.
enum class Sign { minus = -1, plus = 1 };

struct Lines {
  Index length = 0;
  Index capacity = 1;  ///< The lines that a device's buffer holds. A device may transform all of them.
  Sign sign = Sign::minus;
  bool worth_tuning = false;  ///< The job is long enough to pay for a search among FFTW's plans.
};

/// Transforms one line at a time. Both arrays are aligned to 64 bytes, and `in` is overwritten.
template <class T>
struct CpuPlan {
  void* plan;
  void operator()(std::complex<T>* in, std::complex<T>* out) const;
};
template <class T>
CpuPlan<T> plan(const Cpu& cpu, const Lines& lines);

/// Transforms the first `count` lines of `buffer` in place.
template <class T>
void transform(const Gpu& gpu, const Lines& lines, Index count, const View<std::complex<T>>& buffer);
template <class T>
void transform(const OpenCl& cl, const Lines& lines, Index count, const ClView<std::complex<T>>& buffer);

}  // namespace startile::detail::fft
