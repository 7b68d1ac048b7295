// A thread takes a few pixels of one column through all the halos. Every thread reads the same constants at the same
// time, so the cache serves them and no shared memory is needed.
#include <startile/codelets/lens/evaluate.hpp>
#include <startile/codelets/prelude/gpu.cuh>

namespace startile::lens::detail {

namespace {

constexpr int block_threads = 128;

template <class T, int N>
struct Maths {
  using scalar = T;
  using real = gpu::Pack<T, N>;
  using Halo = Entry<T>;
#include <startile/codelets/lens/profiles.math.h>
#include <startile/codelets/lens/thread_sum.math.h>
};

// The second bound caps the registers. What then spills is in the rare profiles.
template <class T, int want, int rows>
__global__ void ST_LAUNCH_BOUNDS(block_threads, 4)
    grid_kernel(typename EvaluateGrid<T>::Args a, const Entry<T>* __restrict__ halos, T* __restrict__ maps) {
  using M = Maths<T, rows>;
  // Tiles are under 2 GiB, so these fit.
  const int nx = static_cast<int>(a.pixels.nx);
  const int ny = static_cast<int>(a.pixels.ny);
  const int thread = blockIdx.x * block_threads + threadIdx.x;
  const int x = thread % nx;
  const int y = thread / nx * rows;
  if (y >= ny) return;

  typename M::real j;
  ST_UNROLL for (int n = 0; n < rows; ++n) j.lane[n] = static_cast<T>(static_cast<int>(a.pixels.y) + y + n);
  const auto sum =
      M::sum_halos(halos, a.halos.plain, a.halos.all, static_cast<T>(static_cast<int>(a.pixels.x) + x), j, want);

  T* plane = maps + y * nx + x;
  ST_UNROLL for (int map = 0; map < MAP_COUNT; ++map) {
    if ((a.maps >> map & 1U) == 0) continue;
    const auto values = M::map_value(&sum, map);
    ST_UNROLL for (int n = 0; n < rows; ++n) {
      if (y + n < ny) plane[n * nx] = values.lane[n];
    }
    plane += nx * ny;
  }
}

unsigned blocks_for(Index threads) { return static_cast<unsigned>(ceil_div(threads, block_threads)); }

template <class T, int want>
void launch_grid(const Gpu& gpu, const typename EvaluateGrid<T>::Args& a, const Entry<T>* halos, T* maps) {
  constexpr int rows = pixels_per_thread<T>(want);
  const unsigned blocks = blocks_for(a.pixels.nx * ceil_div(a.pixels.ny, rows));
  if (blocks > 0) grid_kernel<T, want, rows><<<blocks, block_threads, 0, gpu::stream_of(gpu)>>>(a, halos, maps);
}

}  // namespace

template <class T>
void EvaluateGrid<T>::run(Gpu gpu, const Args& a, In<Entry<T>> halos, Out<T> maps) {
  with_wanted(wanted_for(a.maps),
              [&](auto want) { launch_grid<T, decltype(want)::value>(gpu, a, halos.data, maps.data); });
}
template void EvaluateGrid<float>::run(Gpu, const Args&, In<Entry<float>>, Out<float>);
template void EvaluateGrid<double>::run(Gpu, const Args&, In<Entry<double>>, Out<double>);

}  // namespace startile::lens::detail
