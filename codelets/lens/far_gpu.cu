#include <startile/codelets/lens/on_device.hpp>
#include <startile/codelets/prelude/team.cuh>

namespace startile::lens::detail {

using namespace gpu;

template <int WANT>
struct FarCode {
  using scalar = double;
  using real = Pack<double, 2>;
  using Halo = Entry<double>;
// clang-format off
#include <startile/codelets/lens/profiles.math.h>
#include <startile/codelets/lens/thread_sum.math.h>
#include <startile/codelets/lens/stores.math.h>
#include <startile/codelets/lens/far.math.h>
#include <startile/codelets/lens/far.kernels.h>
#include <startile/codelets/lens/spread.math.h>
#include <startile/codelets/lens/posterior.kernels.h>
  // clang-format on
};

template <class T>
void EvaluateFar<T>::run(Gpu gpu, const Args& a, In<Entry<double>> halos, In<double> basis, Scratch<double> nodes,
                         Out<T> maps) {
  with_wanted(wanted_for(a.tile.maps), [&](auto want) {
    far_on(Teams<FarCode<decltype(want)::value>>{gpu}, a.tile, sizeof(T) == 4, halos, basis, nodes, maps);
  });
}
template void EvaluateFar<float>::run(Gpu, const Args&, In<Entry<double>>, In<double>, Scratch<double>, Out<float>);
template void EvaluateFar<double>::run(Gpu, const Args&, In<Entry<double>>, In<double>, Scratch<double>, Out<double>);

template <class T>
void EvaluatePosterior<T>::run(Gpu gpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, In<double> basis,
                               Scratch<double> nodes, Scratch<double> work, Out<T> maps) {
  const auto trace = [&](const TraceArgs& one) { trace_on_gpu(gpu, one, 0, planes, halos, nullptr, work.data); };
  with_wanted(wanted_for(a.tile.maps), [&](auto want) {
    posterior_on(Teams<FarCode<decltype(want)::value>>{gpu}, a, sizeof(T) == 4, trace, halos, basis, nodes, work, maps);
  });
}
template void EvaluatePosterior<float>::run(Gpu, const Args&, In<Plane>, In<Entry<double>>, In<double>, Scratch<double>,
                                            Scratch<double>, Out<float>);
template void EvaluatePosterior<double>::run(Gpu, const Args&, In<Plane>, In<Entry<double>>, In<double>,
                                             Scratch<double>, Scratch<double>, Out<double>);

}  // namespace startile::lens::detail
