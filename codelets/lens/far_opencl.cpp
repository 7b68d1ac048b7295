#include <fmt/format.h>

#include <startile/codelets/lens/on_device.hpp>

namespace startile::lens::detail {

extern const std::string_view far_source;  // The preludes, the maths and the kernels.

static startile::detail::ClTeams teams(const OpenCl& worker, const FarTile& tile) {
  return {worker, {"lens_far", far_source, fmt::format("-DST_BITS=64 -DST_WIDTH=2 -DWANT={}", wanted_for(tile.maps))}};
}

template <class T>
void EvaluateFar<T>::run(OpenCl cl, const Args& a, ClView<Entry<double>> halos, ClView<double> basis,
                         ClView<double> nodes, ClView<T> maps) {
  far_on(teams(cl, a.tile), a.tile, sizeof(T) == 4, halos, basis, nodes, maps);
}
template void EvaluateFar<float>::run(OpenCl, const Args&, ClView<Entry<double>>, ClView<double>, ClView<double>,
                                      ClView<float>);
template void EvaluateFar<double>::run(OpenCl, const Args&, ClView<Entry<double>>, ClView<double>, ClView<double>,
                                       ClView<double>);

template <class T>
void EvaluatePosterior<T>::run(OpenCl cl, const Args& a, ClView<Entry<double>> halos, ClView<double> basis,
                               ClView<double> nodes, ClView<double> work, ClView<T> maps) {
  posterior_on(teams(cl, a.tile), a, sizeof(T) == 4, halos, basis, nodes, work, maps);
}
template void EvaluatePosterior<float>::run(OpenCl, const Args&, ClView<Entry<double>>, ClView<double>, ClView<double>,
                                            ClView<double>, ClView<float>);
template void EvaluatePosterior<double>::run(OpenCl, const Args&, ClView<Entry<double>>, ClView<double>, ClView<double>,
                                             ClView<double>, ClView<double>);

}  // namespace startile::lens::detail
