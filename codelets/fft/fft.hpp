// Complex transforms of dense lines, for use inside a codelet: FFTW, cuFFT or VkFFT. Each worker keeps its plans.
#pragma once

#include <complex>
#include <startile/runtime/worker.hpp>

namespace startile::detail::fft {

/// The sign of the exponent. Neither direction divides by the length.
enum class Sign { minus = -1, plus = 1 };

/// Returns a length of `least` or a little more. There are few such lengths, all with small factors, since each costs a
/// GPU's library a compilation.
inline int good_length(double least) {
  for (Index octave = 2;; octave *= 2) {
    for (const Index step : {32, 36, 40, 48, 50, 54, 56, 60}) {
      if (static_cast<double>(octave * step) >= least * (1 - 1e-12)) return static_cast<int>(octave * step);
    }
  }
}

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
