#include <fmt/format.h>

#include <startile/codelets/lens/fit/codelets.hpp>
#include <startile/codelets/lens/on_device.hpp>
#include <startile/codelets/prelude/launches.hpp>

namespace startile::lens::detail {

extern const std::string_view opencl_source;  // The prelude, the maths and evaluate.cl.
extern const std::string_view far_source;     // The preludes, the maths and the kernels.
extern const std::string_view trace_source;
extern const std::string_view fit_source;

struct ClDevice {
  using ClTeams = startile::detail::ClTeams;
  OpenCl worker;

  void with_far_code(unsigned maps, auto call) const {
    call(ClTeams{worker,
                 {"lens_far", far_source, fmt::format("-DST_BITS=64 -DST_WIDTH=2 -DWANT={}", wanted_for(maps))}});
  }
  void trace(const TraceArgs& a, int is_single, void* planes, void* halos, void* rays, void* maps) const {
    const int want = traced_for(a.tile.maps);
    const std::string flags =
        fmt::format("-DST_BITS=64 -DST_WIDTH={0} -DLANES={0} -DWANT={1}", rays_per_thread(want), want);
    const ClTeams teams{worker, {"lens_trace", trace_source, flags, startile::detail::registers_of(lens_trace)}};
    trace_on(teams, a, is_single, planes, halos, rays, maps);
  }
  static void* memory(const auto& view) { return ClTeams::memory(view); }
};

ClDevice device_for(const auto&, const OpenCl& worker) { return {worker}; }

startile::detail::ClTeams device_for(const std::derived_from<FitCodelet> auto&, const OpenCl& worker) {
  return {worker, {"lens_fit", fit_source, "-DST_BITS=64 -DST_WIDTH=1", startile::detail::registers_of(fit_images)}};
}

template <class T>
void EvaluateGrid<T>::run(OpenCl cl, const Args& a, ClView<Entry<T>> halos, ClView<T> maps) {
  const int want = wanted_for(a.maps);
  const int rows = pixels_per_thread<T>(want);
  const ClProgram program{"lens", opencl_source,
                          fmt::format("-DST_BITS={} -DST_WIDTH={} -DWANT={}", 8 * sizeof(T), rows, want)};
  const Box& box = a.pixels;
  cl.launch(program, "lens_grid", {{box.nx * ceil_div(box.ny, rows), 1}, {128, 1}}, narrow(box.x), narrow(box.y),
            narrow(box.nx), narrow(box.ny), a.maps, a.halos.plain, a.halos.all, halos, maps);
}
template void EvaluateGrid<float>::run(OpenCl, const Args&, ClView<Entry<float>>, ClView<float>);
template void EvaluateGrid<double>::run(OpenCl, const Args&, ClView<Entry<double>>, ClView<double>);

}  // namespace startile::lens::detail

template struct startile::detail::Launches<startile::OpenCl, startile::lens::detail::Codelets>;
template struct startile::detail::Launches<startile::OpenCl, startile::lens::detail::FitCodelets>;
