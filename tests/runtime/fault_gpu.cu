#include <startile/codelets/prelude/gpu.cuh>
#include <startile/tests/runtime/fault.hpp>

namespace startile::test {

namespace {
__global__ void write_to(int* place) { *place = 1; }
}  // namespace

void Fault::run(Gpu gpu, const Args&, Out<int>) { write_to<<<1, 1, 0, gpu::stream_of(gpu)>>>(nullptr); }

}  // namespace startile::test
