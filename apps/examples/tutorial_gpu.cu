// The tutorial's kernel for CUDA and HIP.
#include "tutorial.hpp"

#ifdef STARTILE_HIP
#include <hip/hip_runtime.h>
using Stream = hipStream_t;
#else
using Stream = cudaStream_t;
#endif

using namespace startile;

__global__ void render(Box pixels, const Star* stars, int count, float* sky) {
  const Index at = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  float sum = 0;
  BRIGHTNESS(pixels.x + at % pixels.nx, pixels.y + at / pixels.nx, stars, count, sum)
  if (at < pixels.size()) sky[at] = sum;
}

// It launches on the worker's stream, and does not wait.
void Render::run(Gpu gpu, const Args& a, In<Star> stars, Out<float> sky) {
  render<<<ceil_div(sky.size(), 256), 256, 0, static_cast<Stream>(gpu.stream)>>>(a.pixels, stars.data, a.stars,
                                                                                 sky.data);
}
