// clang-format off
#include <startile/codelets/prelude/team.cuh>
#include <startile/apps/radio/baseline/plain_projection.hpp>
// clang-format on

namespace startile::bench {

namespace {

__global__ void clear_grid(int cells, PlainComplex* grid) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at < cells) grid[at] = {0, 0};
}

struct AddAtomically {
  PlainComplex* grid;
  __device__ void operator()(int cell, PlainComplex term) const {
    gpu::add_atomically(&grid[cell].re, term.re, term.im);
  }
};

__global__ void project_samples(PlainProjection::Args a, const double* uvw, const double* per_metre,
                                const PlainComplex* values, const PlainKernel* kernels, const PlainComplex* table,
                                PlainComplex* grid) {
  const int at = blockIdx.x * blockDim.x + threadIdx.x;
  if (at >= a.rows * a.channels) return;
  for_each_tap(a, uvw + at / a.channels * 3, per_metre[at % a.channels], values[at], kernels, table,
               AddAtomically{grid});
}

}  // namespace

void PlainProjection::run(Gpu worker, const Args& a, In<double> uvw, In<double> per_metre, In<PlainComplex> values,
                          In<PlainKernel> kernels, In<PlainComplex> table, Out<PlainComplex> grid) {
  const auto stream = gpu::stream_of(worker);
  clear_grid<<<ceil_div(grid.size(), 256), 256, 0, stream>>>(narrow(grid.size()), grid.data);
  project_samples<<<ceil_div(Index{a.rows} * a.channels, 256), 256, 0, stream>>>(
      a, uvw.data, per_metre.data, values.data, kernels.data, table.data, grid.data);
}

}  // namespace startile::bench
