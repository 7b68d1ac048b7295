#include <startile/codelets/mark/mark.hpp>
#include <startile/codelets/prelude/gpu.cuh>

namespace startile::detail {

namespace {
__global__ void mark_kernel(Index value, Index* cell) { *cell = value; }
}  // namespace

void Mark::run(Gpu gpu, const Args& a, Out<Index> cell) {
  mark_kernel<<<1, 1, 0, gpu::stream_of(gpu)>>>(a.value, cell.data);
}

}  // namespace startile::detail
