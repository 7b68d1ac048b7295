// W-projection between samples and a patch of its one plane, and the table of kernels that it reads.
#pragma once

#include <startile/codelets/radio/gridding.hpp>

namespace startile::radio::detail {

/// A kernel's share of the table, in complex numbers. It starts with STAMP_STEP zeros, which its `first` follows.
double table_elements(int oversample, double reach);

/// Some neighbouring kernels.
struct KernelArgs {
  Geometry geometry = {};
  int first = 0;
  int count = 0;
  std::vector<int> reaches = {};  ///< Once they are known.
};

/// Finds each kernel's reach.
struct MeasureKernels {
  static constexpr auto name = "radio_measure_kernels";
  static constexpr int version = 1;
  using Args = KernelArgs;
  using Signature = void(Args, Out<int>);
  /// Nodes of the quadrature, and products.
  static Work work(const Args& a);
  static Work operations(const Args&) { return {150, 40}; }

  static void run(Cpu, const Args&, Out<int>);
};

/// Writes their shares of the table, one after another.
template <class T>
struct MakeKernels {
  static constexpr auto name = by_precision<T>("radio_make_kernels_f32", "radio_make_kernels_f64");
  static constexpr int version = 1;
  using Args = KernelArgs;
  using Signature = void(Args, Out<std::complex<T>>);
  /// Products, and elements written.
  static Work work(const Args& a);
  static Work operations(const Args&) { return {4, 20}; }

  static void run(Cpu, const Args&, Out<std::complex<T>>);
};

/// `segments` counts the empty one at the end.
inline Projecting projecting(const GridArgs& a, Index segments) {
  return {a.patch,           a.geometry.oversample, a.geometry.reach,
          narrow(a.samples), narrow(segments - 1),  narrow(GridWorkspace(a).order)};
}

/// Tiles: the kernels, their table, and then as for Grid.
template <class T>
struct Project {
  static constexpr auto name = by_precision<T>("radio_project_f32", "radio_project_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Args = GridArgs;
  using Complex = std::complex<T>;
  using Signature = void(Args, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                         Scratch<int>);
  static std::string fpga_kernel(const Args& a) { return fpga_gridder(a, true, sizeof(T) == 8); }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args&) { return {sizeof(T) / 1.5, 80, 2 * sizeof(T)}; }

  static void run(Cpu, const Args&, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                  Scratch<int>);
  static void run(Gpu, const Args&, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                  Scratch<int>);
  static void run(OpenCl, const Args&, ClView<Projector>, ClView<Complex>, ClView<Segment>, ClView<Located<T>>,
                  ClView<Complex>, ClView<Complex>, ClView<int>);
  static void run(Fpga, const Args&, ClView<Projector>, ClView<Complex>, ClView<Segment>, ClView<Located<T>>,
                  ClView<Complex>, ClView<Complex>, ClView<int>);
};

/// Project's adjoint. Tiles: the kernels, their table, and then as for Degrid.
template <class T>
struct Deproject {
  static constexpr auto name = by_precision<T>("radio_deproject_f32", "radio_deproject_f64");
  static constexpr int version = 1;
  static constexpr bool needs_double = true;
  using Args = GridArgs;
  using Complex = std::complex<T>;
  using Signature = typename Project<T>::Signature;
  static std::string fpga_kernel(const Args& a) { return fpga_gridder(a, false, sizeof(T) == 8); }
  static Work work(const Args& a) { return a.work(); }
  static Work operations(const Args& a) { return Project<T>::operations(a); }

  static void run(Cpu, const Args&, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                  Scratch<int>);
  static void run(Gpu, const Args&, In<Projector>, In<Complex>, In<Segment>, In<Located<T>>, In<Complex>, Out<Complex>,
                  Scratch<int>);
  static void run(OpenCl, const Args&, ClView<Projector>, ClView<Complex>, ClView<Segment>, ClView<Located<T>>,
                  ClView<Complex>, ClView<Complex>, ClView<int>);
  static void run(Fpga, const Args&, ClView<Projector>, ClView<Complex>, ClView<Segment>, ClView<Located<T>>,
                  ClView<Complex>, ClView<Complex>, ClView<int>);
};

#define ST_RADIO_PROJECTION_CODELETS \
  template struct Project<float>;    \
  template struct Project<double>;   \
  template struct Deproject<float>;  \
  template struct Deproject<double>

}  // namespace startile::radio::detail
