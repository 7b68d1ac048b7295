// W-projection between samples and a patch of its one plane, and the table of kernels that it reads.
#pragma once

#include <startile/codelets/radio/gridding.hpp>

namespace startile::radio::detail {

/// Returns the complex numbers that one kernel takes in the table. They start with STAMP_STEP zeros, and the kernel's
/// `first` points past those zeros.
double table_elements(int oversample, double reach);

/// Some neighbouring kernels.
struct KernelArgs {
  Geometry geometry = {};
  int first = 0;
  int count = 0;
  std::vector<int> reaches = {};  ///< Each kernel's reach in cells. Empty until MeasureKernels has run.
};

/// Finds each kernel's reach.
struct MeasureKernels {
  static constexpr auto name = "radio_measure_kernels";
  static constexpr int version = 1;
  using Args = KernelArgs;
  using Signature = void(Args, Out<int>);
  /// Returns the numbers of quadrature nodes and of products.
  static Work work(const Args& a);
  static Work operations(const Args&) { return {150, 40}; }

  static void run(Cpu, const Args&, Out<int>);
};

/// Writes some kernels' parts of the table, one after another.
template <class T>
struct MakeKernels {
  static constexpr auto name = by_precision<T>("radio_make_kernels_f32", "radio_make_kernels_f64");
  static constexpr int version = 1;
  using Args = KernelArgs;
  using Signature = void(Args, Out<std::complex<T>>);
  /// Returns the numbers of products and of elements written.
  static Work work(const Args& a);
  static Work operations(const Args&) { return {4, 20}; }

  static void run(Cpu, const Args&, Out<std::complex<T>>);
};

/// Returns the arguments of the device kernels. `segments` counts the empty segment at the end too.
inline Projecting projecting(const GridArgs& a, Index segments) {
  return {a.patch,           a.geometry.oversample, a.geometry.reach,
          narrow(a.samples), narrow(segments - 1),  narrow(GridWorkspace(a).order)};
}

/// Spreads samples onto a patch of the grid, for w-projection.
///
/// Tiles: the kernels, their table, the segments, positions, values, the patch, and workspace.
template <class T>
struct Project {
  static constexpr auto name = by_precision<T>("radio_project_f32", "radio_project_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = GridArgs;
  using Complex = std::complex<T>;
  using Signature = void(Args, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                         Scratch<int>);
  static std::vector<Args> examples() {
    Args projected;
    projected.geometry.oversample = 1;
    return {projected};
  }
  static std::string fpga_kernel(const Args& a) { return fpga_gridder(a, true, sizeof(T) == 8); }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args&) { return {sizeof(T) / 1.5, 80, 2 * sizeof(T)}; }

  static void run(Cpu, const Args&, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                  Scratch<int>);
  static void launch(const auto& device, const Args& a, auto projectors, auto table, auto segments, auto positions,
                     auto values, auto patch, auto workspace);
  static void run(Fpga, const Args&, ClView<Projector>, ClView<Complex>, ClView<Segment>, ClView<Located<T>>,
                  ClView<Complex>, ClView<Complex>, ClView<int>);
};

/// Project's adjoint. Tiles: the kernels, their table, and then as for Degrid.
template <class T>
struct Deproject {
  static constexpr auto name = by_precision<T>("radio_deproject_f32", "radio_deproject_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Precision = T;
  using Args = GridArgs;
  using Complex = std::complex<T>;
  using Signature = typename Project<T>::Signature;
  static std::vector<Args> examples() { return Project<T>::examples(); }
  static std::string fpga_kernel(const Args& a) { return fpga_gridder(a, false, sizeof(T) == 8); }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args& a) { return Project<T>::operations(a); }

  static void run(Cpu, const Args&, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                  Scratch<int>);
  static void launch(const auto& device, const Args& a, auto projectors, auto table, auto segments, auto positions,
                     auto patch, auto values, auto /*workspace*/);
  static void run(Fpga, const Args&, ClView<Projector>, ClView<Complex>, ClView<Segment>, ClView<Located<T>>,
                  ClView<Complex>, ClView<Complex>, ClView<int>);
};

}  // namespace startile::radio::detail
