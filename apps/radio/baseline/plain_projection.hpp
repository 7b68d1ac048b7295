// The baseline for w-projection: gridding as it is first written, with the same kernels. A core goes through the
// samples and their taps in order. A GPU has a thread for each sample, and an atomic add for each tap.
#pragma once

#include <cmath>
#include <cstdlib>
#include <startile/codelets/prelude/team.hpp>
#include <startile/runtime/cost.hpp>

namespace startile::bench {

struct alignas(8) PlainComplex {
  float re;
  float im;
};

/// One quadrant of a kernel, in steps of the oversampling.
struct PlainKernel {
  int first;
  int side;
  int reach;
};

struct PlainProjection {
  static constexpr auto name = "plain_projection";
  static constexpr int version = 1;
  struct Args {
    int rows;
    int channels;
    int cells;  ///< On the grid's side.
    int oversample;
    double dl;
    double dm;
    double kernel_scale;
  };
  /// uvw in metres, wavelengths per metre, visibilities, kernels, their table, and the grid as [v][u].
  using Signature = void(Args, In<double>, In<double>, In<PlainComplex>, In<PlainKernel>, In<PlainComplex>,
                         Out<PlainComplex>);
  static Work work(const Args& a) { return {double(a.rows) * a.channels}; }
  static Work operations(const Args&) { return {2000}; }

  static void run(Cpu, const Args&, In<double>, In<double>, In<PlainComplex>, In<PlainKernel>, In<PlainComplex>,
                  Out<PlainComplex>);
  static void run(Gpu, const Args&, In<double>, In<double>, In<PlainComplex>, In<PlainKernel>, In<PlainComplex>,
                  Out<PlainComplex>);
};

/// Calls `add(cell, term)` for each tap. The origin is in the grid's middle, and no sample may reach its edge.
template <class Add>
ST_DEVICE_ONLY void for_each_tap(const PlainProjection::Args& a, const double* uvw, double per_metre,
                                 PlainComplex value, const PlainKernel* kernels, const PlainComplex* table, Add add) {
  const double x = uvw[0] * per_metre * a.dl * a.cells;
  const double y = uvw[1] * per_metre * a.dm * a.cells;
  const PlainKernel kernel = kernels[static_cast<int>(rint(sqrt(fabs(uvw[2]) * per_metre * a.kernel_scale)))];
  const int across = static_cast<int>(rint((rint(x) - x) * a.oversample));
  const int down = static_cast<int>(rint((rint(y) - y) * a.oversample));
  const int middle = (static_cast<int>(rint(y)) + a.cells / 2) * a.cells + static_cast<int>(rint(x)) + a.cells / 2;
  const float sign = uvw[2] < 0 ? -1 : 1;
  for (int k = -kernel.reach; k <= kernel.reach; ++k) {
    const PlainComplex* row = table + (kernel.first + abs(down + k * a.oversample) * kernel.side);
    for (int j = -kernel.reach; j <= kernel.reach; ++j) {
      const PlainComplex tap = row[abs(across + j * a.oversample)];
      add(middle + k * a.cells + j,
          PlainComplex{value.re * tap.re - value.im * sign * tap.im, value.re * sign * tap.im + value.im * tap.re});
    }
  }
}

}  // namespace startile::bench
