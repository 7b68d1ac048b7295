#ifdef STARTILE_HIP
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

#include <stdexcept>

#include "in_situ.hpp"

namespace example {

namespace {

using Stream = GPU(Stream_t);

void check(GPU(Error_t) status) {
  if (status != GPU(Success)) throw std::runtime_error(GPU(GetErrorString)(status));
}

__global__ void step_cells(Slab slab, const double* from, double* to) {
  const Index n = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (n < slab.cells()) slab.step(from, to, n);
}

}  // namespace

bool OnGpu::is_here() {
  int count = 0;
  return GPU(GetDeviceCount)(&count) == GPU(Success) && count > 0;
}

OnGpu::OnGpu(const Slab& slab, const double* start) : slab_(slab) {
  Stream own = nullptr;
  check(GPU(StreamCreateWithFlags)(&own, GPU(StreamNonBlocking)));
  stream = own;
  for (double** array : {&cells, &next_}) check(GPU(Malloc)(array, slab.cells() * sizeof(double)));
  check(GPU(MemcpyAsync)(cells, start, slab.cells() * sizeof(double), GPU(MemcpyHostToDevice), own));
}

OnGpu::~OnGpu() {
  for (double* array : {cells, next_}) static_cast<void>(GPU(Free)(array));
  static_cast<void>(GPU(StreamDestroy)(static_cast<Stream>(stream)));
}

void OnGpu::step() {
  step_cells<<<slab_.cells() / 256 + 1, 256, 0, static_cast<Stream>(stream)>>>(slab_, cells, next_);
  std::swap(cells, next_);
}

void OnGpu::copy_to(double* host) const {
  check(GPU(MemcpyAsync)(host, cells, slab_.cells() * sizeof(double), GPU(MemcpyDeviceToHost),
                         static_cast<Stream>(stream)));
  check(GPU(StreamSynchronize)(static_cast<Stream>(stream)));
}

}  // namespace example
