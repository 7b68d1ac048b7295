#define CL_TARGET_OPENCL_VERSION 120
#define VKFFT_BACKEND 3
#include <startile/codelets/fft/vkfft.inl>

namespace startile::detail::fft {

namespace {

template <class T>
struct ClPlan {
  ClPlan(cl_command_queue own_queue, const Lines& lines) : queue(own_queue), plan(configuration(), lines) {}

  VkFFTConfiguration configuration() {
    clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, nullptr);
    clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, nullptr);
    VkFFTConfiguration made = {};
    made.device = &device;
    made.context = &context;
    return made;
  }

  cl_command_queue queue;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_mem buffer = nullptr;
  VkPlan<T> plan;
};

}  // namespace

template <class T>
void transform(const OpenCl& cl, const Lines& lines, Index, const ClView<std::complex<T>>& buffer) {
  auto* queue = static_cast<cl_command_queue>(cl.queue());
  auto& own = cl.cached<ClPlan<T>>(VkPlan<T>::key(lines), [&] { return std::make_unique<ClPlan<T>>(queue, lines); });
  own.buffer = static_cast<cl_mem>(buffer.buffer);
  VkFFTLaunchParams launch = {};
  launch.commandQueue = &own.queue;
  launch.buffer = &own.buffer;
  own.plan.enqueue(launch);
}

template void transform(const OpenCl&, const Lines&, Index, const ClView<std::complex<float>>&);
template void transform(const OpenCl&, const Lines&, Index, const ClView<std::complex<double>>&);

}  // namespace startile::detail::fft
