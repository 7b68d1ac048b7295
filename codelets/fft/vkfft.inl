// A VkFFT plan, for the back end that the including file has named in VKFFT_BACKEND.
#include <clocale>
// It would switch the whole process to the C locale while it writes a kernel, and fail to switch back.
#define setlocale(category, name) (static_cast<char*>(nullptr))
#include <vkFFT.h>
#undef setlocale

#include <mutex>
#include <startile/codelets/fft/fft.hpp>
#include <startile/runtime/error.hpp>

namespace startile::detail::fft {

inline std::mutex vkfft_planner;

namespace {

/// A plan that transforms the whole buffer, because each number of lines would need a compilation of its own.
template <class T>
class VkPlan {
 public:
  /// `configuration` names the device, by pointers that must outlive the plan.
  VkPlan(VkFFTConfiguration configuration, const Lines& lines)
      : bytes_(lines.length * lines.capacity * sizeof(std::complex<T>)), sign_(lines.sign) {
    configuration.FFTdim = 1;
    configuration.size[0] = lines.length;
    configuration.numberBatches = lines.capacity;
    configuration.bufferSize = &bytes_;
    configuration.doublePrecision = sizeof(T) == 8;
    configuration.useLUT = 1;  // A device's own sines are too rough.
    configuration.makeForwardPlanOnly = sign_ == Sign::minus;
    configuration.makeInversePlanOnly = sign_ == Sign::plus;
    const std::lock_guard lock(vkfft_planner);
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    const locale_t before = uselocale(plain);
    const VkFFTResult result = initializeVkFFT(&application_, configuration);
    uselocale(before);
    check(result);
  }
  VkPlan(const VkPlan&) = delete;
  VkPlan& operator=(const VkPlan&) = delete;
  ~VkPlan() { deleteVkFFT(&application_); }

  void enqueue(VkFFTLaunchParams launch) { check(VkFFTAppend(&application_, static_cast<int>(sign_), &launch)); }

  static std::string key(const Lines& lines) {
    return std::to_string(lines.length * static_cast<int>(lines.sign)) + ' ' + std::to_string(lines.capacity);
  }

 private:
  static void check(VkFFTResult result) {
    if (result != VKFFT_SUCCESS) throw MachineError("VkFFT failed with error " + std::to_string(result));
  }

  std::uint64_t bytes_;
  Sign sign_;
  VkFFTApplication application_ = {};
};

}  // namespace

}  // namespace startile::detail::fft
