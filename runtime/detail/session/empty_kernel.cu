// A kernel whose start shows that a device can run the code of this build.
#ifdef STARTILE_HIP
#include <hip/hip_runtime.h>
#endif

namespace startile::detail::gpu {

static __global__ void empty_kernel() {}

void start_empty_kernel() { empty_kernel<<<1, 1>>>(); }

}  // namespace startile::detail::gpu
