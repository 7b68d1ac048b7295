#include <algorithm>
#include <startile/apps/radio/baseline/plain_projection.hpp>

namespace startile::bench {

void PlainProjection::run(Cpu, const Args& a, In<double> uvw, In<double> per_metre, In<PlainComplex> values,
                          In<PlainKernel> kernels, In<PlainComplex> table, Out<PlainComplex> grid) {
  std::fill_n(grid.data, grid.size(), PlainComplex{});
  for (Index row = 0; row < a.rows; ++row) {
    for (Index channel = 0; channel < a.channels; ++channel) {
      for_each_tap(a, uvw.row(row), per_metre(channel), values(channel, row), kernels.data, table.data,
                   [cells = grid.data](int cell, PlainComplex term) {
                     cells[cell].re += term.re;
                     cells[cell].im += term.im;
                   });
    }
  }
}

}  // namespace startile::bench
