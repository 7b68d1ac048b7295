// The sum over all halos, in one plane, on a tile of a grid.
#pragma once

#include <bit>
#include <startile/codelets/lens/table.hpp>
#include <startile/runtime/cost.hpp>
#include <startile/runtime/worker.hpp>

namespace startile::lens::detail {

inline constexpr int want_all = WANT_DEFLECTION | WANT_HESSIAN | WANT_POTENTIAL;

/// Returns the WANT_ bits of the derivatives that some maps need. `maps` has a bit for each MAP_ value.
constexpr int wanted_for(unsigned maps) {
  const auto any = [&](int first, int last) { return (maps & ((2U << last) - (1U << first))) != 0; };
  int want = any(MAP_KAPPA, MAP_ROTATION) ? WANT_HESSIAN : 0;
  if (any(MAP_ALPHA_X, MAP_ALPHA_Y)) want |= WANT_DEFLECTION;
  if (any(MAP_POTENTIAL, MAP_POTENTIAL)) want |= WANT_DEFLECTION | WANT_POTENTIAL;
  return want;
}

/// Calls `call(std::integral_constant)` with one of the five sets that `wanted_for` gives.
template <class Call>
void with_wanted(int want, Call call) {
  constexpr int deflection = WANT_DEFLECTION;
  constexpr int hessian = WANT_HESSIAN;
  constexpr int potential = WANT_POTENTIAL;
  if (want == deflection) call(std::integral_constant<int, deflection>());
  if (want == hessian) call(std::integral_constant<int, hessian>());
  if (want == (deflection | hessian)) call(std::integral_constant<int, deflection | hessian>());
  if (want == (deflection | potential)) call(std::integral_constant<int, deflection | potential>());
  if (want == want_all) call(std::integral_constant<int, want_all>());
}

/// A set of maps for each of the five sets of derivatives that `wanted_for` gives.
inline constexpr std::array example_maps{1U << MAP_ALPHA_X, 1U << MAP_KAPPA, 1U << MAP_ALPHA_X | 1U << MAP_KAPPA,
                                         1U << MAP_POTENTIAL, 1U << MAP_KAPPA | 1U << MAP_POTENTIAL};

/// Returns a model's variant, which has a letter for each kind of derivative in `want`.
inline std::string variant_for(int want) {
  return std::string((want & WANT_DEFLECTION) != 0 ? "a" : "") + ((want & WANT_HESSIAN) != 0 ? "h" : "") +
         ((want & WANT_POTENTIAL) != 0 ? "p" : "");
}

/// Returns the pixels of a column that a GPU thread or an OpenCL work item takes: as many as its registers hold.
template <class T>
constexpr int pixels_per_thread(int want) {
  return sizeof(T) == 8 && want != WANT_DEFLECTION ? 2 : 4;
}

/// Returns the numbers of pairs of a pixel and a halo, of such pairs off the fast path, and of values written.
inline Work pair_work(Index pixels, const HaloCounts& halos, int planes) {
  const auto count = static_cast<double>(pixels);
  return {count * halos.all, count * (halos.all - halos.plain), count * planes};
}

template <class T>
Work pair_operations(int want) {
  const double pair = (20 + ((want & WANT_DEFLECTION) != 0 ? 25 : 0) + ((want & WANT_HESSIAN) != 0 ? 25 : 0) +
                       ((want & WANT_POTENTIAL) != 0 ? 100 : 0)) *
                      (sizeof(T) == 8 ? 1 : 0.5);
  return {pair, 2 * pair, 10};
}

/// Returns the FPGA programs of EvaluateGrid: first in float, and then in double.
const std::vector<FpgaProgram>& fpga_programs();

/// Writes a plane for each map that is asked for, in the order of the MAP_ values.
template <class T>
struct EvaluateGrid {
  static constexpr auto name = sizeof(T) == 8 ? "lens_maps_f64" : "lens_maps_f32";
  static constexpr int version = 1;
  static constexpr bool needs_double = sizeof(T) == 8;
  struct Args {
    Box pixels;
    HaloCounts halos;
    unsigned maps = 0;
  };
  using Signature = void(Args, In<Entry<T>>, Out<T>);

  static std::string variant(const Args& a) { return variant_for(wanted_for(a.maps)); }
  static std::vector<Args> examples() {
    std::vector<Args> all(example_maps.size());
    for (std::size_t n = 0; n < all.size(); ++n) all[n].maps = example_maps[n];
    return all;
  }
  static const FpgaProgram& fpga_program() { return fpga_programs()[sizeof(T) == 8 ? 1 : 0]; }
  static std::string fpga_kernel(const Args&) { return fpga_program().kernels[0]; }
  static Work work(const Args& a) { return pair_work(a.pixels.size(), a.halos, std::popcount(a.maps)); }
  static Work operations(const Args& a) { return pair_operations<T>(wanted_for(a.maps)); }

  static void run(Cpu, const Args& a, In<Entry<T>> halos, Out<T> maps);
  static void run(Gpu gpu, const Args& a, In<Entry<T>> halos, Out<T> maps);
  static void run(OpenCl cl, const Args& a, ClView<Entry<T>> halos, ClView<T> maps);
  static void run(Fpga fpga, const Args& a, ClView<Entry<T>> halos, ClView<T> maps);
};

}  // namespace startile::lens::detail
