// Rays through lens planes, one plane after another: the pixels of a tile, or a list of points.
#pragma once

#include <startile/codelets/lens/far.hpp>

namespace startile::lens::detail {

#include <startile/codelets/lens/planes.math.h>

inline constexpr unsigned deflection_maps = 1U << MAP_ALPHA_X | 1U << MAP_ALPHA_Y;
inline constexpr unsigned maps_but_potential = (1U << MAP_POTENTIAL) - 1;
inline constexpr unsigned all_maps = (1U << MAP_COUNT) - 1;

/// Returns the derivatives that tracing needs for some maps. A later plane magnifies the errors of the deflections
/// before it, so the arcs are always exact.
constexpr int traced_for(unsigned maps) {
  const int want = wanted_for(maps) | WANT_DEFLECTION | WANT_EXACT;
  return (want & WANT_POTENTIAL) != 0 ? want | WANT_HESSIAN : want;
}

/// Calls `call(std::integral_constant)` with the one of its three sets that `traced_for` gives.
template <class Call>
void with_traced(unsigned maps, Call call) {
  const int want = traced_for(maps);
  if (want == traced_for(deflection_maps)) call(std::integral_constant<int, traced_for(deflection_maps)>());
  if (want == traced_for(maps_but_potential)) call(std::integral_constant<int, traced_for(maps_but_potential)>());
  if (want == traced_for(all_maps)) call(std::integral_constant<int, traced_for(all_maps)>());
}

constexpr int rays_per_thread(int want) { return pixels_per_thread<double>(want & want_all); }

struct TraceArgs {
  /// A list of rays is a tile of one row, and `halos` counts those of all planes. With an order above 0, a core
  /// interpolates the far halos of each plane over runs of neighbouring rays. The potential is never interpolated.
  FarTile tile = {};
  Tracing tracing = {};
  int plain_halos = 0;

  [[nodiscard]] std::string variant() const {
    return variant_for(traced_for(tile.maps)) + (tile.order > 0 ? " far" : "");
  }
  /// Returns the measures of `pair_work` if the order is 0. Otherwise returns the numbers of pairs of a ray and a halo,
  /// of terms of the interpolation, and of rays.
  [[nodiscard]] Work work() const {
    const Index rays = Index{tile.nx} * tile.ny;
    if (tile.order == 0) return pair_work(rays, {plain_halos, tile.halos}, tracing.planes * (MAP_COUNT - 1));
    const auto count = static_cast<double>(rays);
    return {count * tile.halos, count * tracing.planes * tile.order * tile.order, count};
  }
  [[nodiscard]] Work operations() const {
    const Work plain = pair_operations<double>(traced_for(tile.maps));
    return tile.order == 0 ? plain : Work{plain[0] / 20, 2.0 * std::popcount(tile.maps), 5 * plain[0]};
  }
};

/// Returns the arguments of a task with no rays, which selects the model for these maps and this order.
inline TraceArgs trace_example(unsigned maps, int order) {
  TraceArgs a;
  a.tile.maps = maps;
  a.tile.order = order;
  return a;
}

/// Writes a plane of `maps` for each map that is asked for. `rays` is read only if they are listed.
template <class T>
void trace_on_cpu(const TraceArgs& a, const Plane* planes, const Entry<double>* halos, const In<double>& rays,
                  const View<T>& maps);

const FpgaProgram& fpga_tracing_program();

/// Writes the same maps as EvaluateGrid, for halos in several planes. The maths is in double, whatever T is.
template <class T>
struct TraceGrid {
  static constexpr auto name = "lens_traced_f64";
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Args = TraceArgs;
  using Signature = void(Args, In<Plane>, In<Entry<double>>, Out<T>);

  static std::string variant(const Args& a) { return a.variant(); }
  static std::vector<Args> examples() {
    return {trace_example(deflection_maps, 0), trace_example(1U << MAP_KAPPA, 0), trace_example(deflection_maps, 1),
            trace_example(1U << MAP_KAPPA, 1)};
  }
  static const FpgaProgram& fpga_program() { return fpga_tracing_program(); }
  static std::string fpga_kernel(const Args& a) { return a.tile.order > 0 ? "" : fpga_program().kernels[0]; }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args& a) { return a.operations(); }

  static void run(Cpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, Out<T> maps) {
    trace_on_cpu<T>(a, planes.data, halos.data, {}, maps);
  }
  static void launch(const auto& device, const Args& a, auto planes, auto halos, auto maps) {
    // A tile's pixels need no list of rays, so any tile may stand in for that list.
    device.trace(a, sizeof(T) == 4, device.memory(planes), device.memory(halos), device.memory(planes),
                 device.memory(maps));
  }
  static void run(Fpga fpga, const Args& a, ClView<Plane> planes, ClView<Entry<double>> halos, ClView<T> maps);
};

/// Writes the maps at some points. `rays` has the planes that `Tracing::listed` counts.
struct TracePoints {
  static constexpr auto name = "lens_points_f64";
  static constexpr int version = 2;
  static constexpr bool needs_double = true;
  using Args = TraceArgs;
  using Signature = void(Args, In<Plane>, In<Entry<double>>, In<double>, Out<double>);

  static std::string variant(const Args& a) { return a.variant(); }
  static std::vector<Args> examples() {
    return {trace_example(all_maps, 0), trace_example(1U << MAP_KAPPA, 0), trace_example(deflection_maps, 1)};
  }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args& a) { return a.operations(); }

  static void run(Cpu, const Args& a, In<Plane> planes, In<Entry<double>> halos, In<double> rays, Out<double> maps) {
    trace_on_cpu<double>(a, planes.data, halos.data, rays, maps);
  }
  static void launch(const auto& device, const Args& a, auto planes, auto halos, auto rays, auto maps) {
    device.trace(a, 0, device.memory(planes), device.memory(halos), device.memory(rays), device.memory(maps));
  }
};

}  // namespace startile::lens::detail
