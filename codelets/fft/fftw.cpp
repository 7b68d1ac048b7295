#include <fftw3.h>
#include <fmt/format.h>

#include <map>
#include <mutex>
#include <startile/codelets/fft/square.hpp>
#include <startile/runtime/detail/system/environment.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail::fft {

namespace {

template <class T>
struct Fftw;
template <>
struct Fftw<float> {
  using Complex = fftwf_complex;
  using Plan = fftwf_plan_s;
  static constexpr auto make = fftwf_plan_dft_1d;
  static constexpr auto execute = fftwf_execute_dft;
  static constexpr auto destroy = fftwf_destroy_plan;
  static constexpr auto recall = fftwf_import_wisdom_from_string;
  static constexpr auto wisdom = fftwf_export_wisdom_to_string;
};
template <>
struct Fftw<double> {
  using Complex = fftw_complex;
  using Plan = fftw_plan_s;
  static constexpr auto make = fftw_plan_dft_1d;
  static constexpr auto execute = fftw_execute_dft;
  static constexpr auto destroy = fftw_destroy_plan;
  static constexpr auto recall = fftw_import_wisdom_from_string;
  static constexpr auto wisdom = fftw_export_wisdom_to_string;
};

std::mutex planner;  // Only `execute` is thread-safe.

template <class T>
using Owned = std::unique_ptr<T, decltype(&std::free)>;

/// A search takes about half a second and gives a plan up to twice as fast, so its result is kept on disk.
template <class T>
std::shared_ptr<typename Fftw<T>::Plan> make_plan(const Lines& lines) {
  using F = Fftw<T>;
  const Index stride = round_up(lines.length, 8);
  const Owned<typename F::Complex> arrays(
      static_cast<typename F::Complex*>(std::aligned_alloc(64, 2 * stride * sizeof(typename F::Complex))), std::free);
  const auto make = [&](unsigned effort) {
    return F::make(static_cast<int>(lines.length), arrays.get(), arrays.get() + stride, static_cast<int>(lines.sign),
                   effort | FFTW_DESTROY_INPUT);
  };
  const std::lock_guard lock(planner);
  static const Memo memo(fmt::format("fftw/wisdom-{}", 8 * sizeof(T)));
  [[maybe_unused]] static const int recalled = F::recall(memo.read().c_str());
  auto* made = make(FFTW_MEASURE | FFTW_WISDOM_ONLY);
  if (made == nullptr) {
    made = make(lines.worth_tuning ? FFTW_MEASURE : FFTW_ESTIMATE);
    if (lines.worth_tuning) memo.write(Owned<char>(F::wisdom(), std::free).get());
  }
  if (made == nullptr) throw MachineError(fmt::format("FFTW has no plan for {} points", lines.length));
  return {made, [](typename F::Plan* done) {
            const std::lock_guard again(planner);
            F::destroy(done);
          }};
}

}  // namespace

template <class T>
void CpuPlan<T>::operator()(std::complex<T>* in, std::complex<T>* out) const {
  using F = Fftw<T>;
  F::execute(static_cast<typename F::Plan*>(plan), reinterpret_cast<typename F::Complex*>(in),
             reinterpret_cast<typename F::Complex*>(out));
}

template <class T>
CpuPlan<T> plan(const Cpu& cpu, const Lines& lines) {
  const std::string key = fmt::format("{} {} {}", lines.length, static_cast<int>(lines.sign), lines.worth_tuning);
  return {&cpu.cached<typename Fftw<T>::Plan>(key, [&] { return make_plan<T>(lines); })};
}

void transform_square(int side, Sign sign, std::vector<std::complex<float>>& values) {
  static std::map<std::pair<int, Sign>, fftwf_plan> plans;
  // Every vector has the alignment of 16 bytes that a plan of FFTW assumes.
  auto* data = reinterpret_cast<fftwf_complex*>(values.data());
  std::unique_lock lock(planner);
  fftwf_plan& made = plans[{side, sign}];
  if (made == nullptr) made = fftwf_plan_dft_2d(side, side, data, data, static_cast<int>(sign), FFTW_ESTIMATE);
  lock.unlock();
  fftwf_execute_dft(made, data, data);
}

template struct CpuPlan<float>;
template struct CpuPlan<double>;
template CpuPlan<float> plan(const Cpu&, const Lines&);
template CpuPlan<double> plan(const Cpu&, const Lines&);

}  // namespace startile::detail::fft
