#include <startile/codelets/lens/on_device.hpp>
#include <startile/codelets/prelude/team.cuh>

namespace startile::lens::detail {

using namespace gpu;

template <int WANT>
struct TraceCode {
  static constexpr int LANES = rays_per_thread(WANT);
  using scalar = double;
  using real = Pack<double, LANES>;
  using Halo = Entry<double>;
// clang-format off
#include <startile/codelets/lens/profiles.math.h>
#include <startile/codelets/lens/thread_sum.math.h>
#include <startile/codelets/lens/stores.math.h>
#include <startile/codelets/lens/trace.math.h>
#include <startile/codelets/lens/trace.kernels.h>
  // clang-format on
};

void trace_on_gpu(const Gpu& gpu, const TraceArgs& a, int is_single, const In<Plane>& planes,
                  const In<Entry<double>>& halos, const double* rays, void* maps) {
  with_traced(a.tile.maps, [&](auto want) {
    trace_on(Teams<TraceCode<decltype(want)::value>>{gpu}, a, is_single, Address{planes.data}, Address{halos.data},
             Address{rays}, Address{maps});
  });
}

template <class T>
void TraceGrid<T>::run(Gpu gpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, Out<T> maps) {
  trace_on_gpu(gpu, a, sizeof(T) == 4, planes, halos, nullptr, maps.data);
}
template void TraceGrid<float>::run(Gpu, const Args&, In<Plane>, In<Entry<double>>, Out<float>);
template void TraceGrid<double>::run(Gpu, const Args&, In<Plane>, In<Entry<double>>, Out<double>);

void TracePoints::run(Gpu gpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, In<double> rays,
                      Out<double> maps) {
  trace_on_gpu(gpu, a, 0, planes, halos, rays.data, maps.data);
}

}  // namespace startile::lens::detail
