#include <fmt/format.h>

#include <startile/codelets/lens/evaluate.hpp>
#include <startile/codelets/lens/on_device.hpp>

namespace startile::lens::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and evaluate.cl.
extern const std::string_view far_source;     // The preludes, the maths and the kernels.
extern const std::string_view trace_source;

namespace {

ClRange range_of(Index work_items) { return {{work_items, 1}, {128, 1}}; }

startile::detail::ClTeams teams(const OpenCl& worker, const FarTile& tile) {
  return {worker, {"lens_far", far_source, fmt::format("-DST_BITS=64 -DST_WIDTH=2 -DWANT={}", wanted_for(tile.maps))}};
}

/// A tile's pixels need no `rays`, and any buffer stands in for them.
void trace_with(const OpenCl& worker, const TraceArgs& a, int is_single, void* planes, void* halos, void* rays,
                void* maps) {
  const int want = traced_for(a.tile.maps);
  const std::string flags =
      fmt::format("-DST_BITS=64 -DST_WIDTH={0} -DLANES={0} -DWANT={1}", rays_per_thread(want), want);
  trace_on(startile::detail::ClTeams{worker,
                                     {"lens_trace", trace_source, flags, startile::detail::registers_of(lens_trace)}},
           a, is_single, planes, halos, rays, maps);
}

}  // namespace

template <class T>
void EvaluateGrid<T>::run(OpenCl cl, const Args& a, ClView<Entry<T>> halos, ClView<T> maps) {
  const int want = wanted_for(a.maps);
  const int rows = pixels_per_thread<T>(want);
  const ClProgram program{"lens", opencl_source,
                          fmt::format("-DST_BITS={} -DST_WIDTH={} -DWANT={}", 8 * sizeof(T), rows, want)};
  const Box& box = a.pixels;
  cl.launch(program, "lens_grid", range_of(box.nx * ceil_div(box.ny, rows)), narrow(box.x), narrow(box.y),
            narrow(box.nx), narrow(box.ny), a.maps, a.halos.plain, a.halos.all, halos, maps);
}
template void EvaluateGrid<float>::run(OpenCl, const Args&, ClView<Entry<float>>, ClView<float>);
template void EvaluateGrid<double>::run(OpenCl, const Args&, ClView<Entry<double>>, ClView<double>);

template <class T>
void TraceGrid<T>::run(OpenCl cl, const Args& a, ClView<Plane> planes, ClView<Entry<double>> halos, ClView<T> maps) {
  trace_with(cl, a, sizeof(T) == 4, planes.buffer, halos.buffer, planes.buffer, maps.buffer);
}
template void TraceGrid<float>::run(OpenCl, const Args&, ClView<Plane>, ClView<Entry<double>>, ClView<float>);
template void TraceGrid<double>::run(OpenCl, const Args&, ClView<Plane>, ClView<Entry<double>>, ClView<double>);

void TracePoints::run(OpenCl cl, const Args& a, ClView<Plane> planes, ClView<Entry<double>> halos, ClView<double> rays,
                      ClView<double> maps) {
  trace_with(cl, a, 0, planes.buffer, halos.buffer, rays.buffer, maps.buffer);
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
void EvaluatePosterior<T>::run(OpenCl cl, const Args& a, ClView<Plane> planes, ClView<Entry<double>> halos,
                               ClView<double> basis, ClView<double> nodes, ClView<double> work, ClView<T> maps) {
  const auto trace = [&](const TraceArgs& one) {
    trace_with(cl, one, 0, planes.buffer, halos.buffer, planes.buffer, work.buffer);
  };
  posterior_on(teams(cl, a.tile), a, sizeof(T) == 4, trace, halos, basis, nodes, work, maps);
}
template void EvaluatePosterior<float>::run(OpenCl, const Args&, ClView<Plane>, ClView<Entry<double>>, ClView<double>,
                                            ClView<double>, ClView<double>, ClView<float>);
template void EvaluatePosterior<double>::run(OpenCl, const Args&, ClView<Plane>, ClView<Entry<double>>, ClView<double>,
                                             ClView<double>, ClView<double>, ClView<double>);

}  // namespace startile::lens::detail
